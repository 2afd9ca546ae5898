import type { Command } from 'commander';
import { openInThisThread } from '../../client/local.js';
import { invalid } from '../../contract/errors.js';
import { type KeyInfo, type KeyOptions, keyOptions } from '../../contract/keys.js';
import { storeKind } from '../../contract/store-location.js';
import { type Opener, toLook, withClient } from '../open-client.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { clockTime, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  const group = program.command('keys').description('named keys for the callers of `pushpace serve`');
  addOptions(storeCommand(group, 'add', 'make a key, and print it this once'), keyOptions)
    .argument('<name>')
    .action(add);
  storeCommand(group, 'list', 'show the keys, without their secrets').action(list);
  storeCommand(group, 'revoke', 'have every server refuse a key within two seconds').argument('<name>').action(revoke);
}

const toExistingStore = toLook(undefined, { mayBeEmpty: true, anyOfSeveral: true });

/** It makes the store if there is none, so that keys can be handed out before the first server starts. */
const toAnyStore: Opener = async ({ settings }) => {
  if (storeKind(settings.store) === 'memory') throw invalid('No server can reach a store in memory. Name its --store');
  return openInThisThread(settings, { fromStore: { anyDestination: true, mayBeEmpty: true, anyOfSeveral: true } });
};

function add(name: string, flags: KeyOptions & { project?: string }, command: Command): Promise<void> {
  // Ignoring it would make a key for every project.
  if (flags.project !== undefined && !flags.projects)
    throw invalid('To hold the key to that project, name it with --projects');
  const options = { ...pickOptions(keyOptions, flags), projects: flags.projects?.flatMap((list) => list.split(',')) };
  return withClient(command, toAnyStore, async (client) => {
    const added = await client.addKey(name, options);
    say(`Added the ${added.scope} key "${added.name}" to ${(await client.store()).label}. It is shown only this once.`);
    print(added, added.key);
  });
}

function list(_flags: unknown, command: Command): Promise<void> {
  return withClient(command, toExistingStore, async (client) => {
    const keys = await client.keys();
    const columns = ['Key', 'Scope', 'Projects', 'Lane', 'Topics', 'Added', 'By', 'Expires', 'Last used'];
    print({ keys }, ...(await tableLines({ columns, rows: keys.map(rowOf) }, 'No named keys yet.')));
  });
}

function expiryOf({ expiresAtMs }: KeyInfo): string {
  if (expiresAtMs === undefined) return 'never';
  return expiresAtMs <= Date.now() ? 'expired' : clockTime(expiresAtMs);
}

function rowOf(key: KeyInfo): string[] {
  const { name, scope, projects, priority, denyTopics, createdAtMs, createdBy, lastUsedAtMs } = key;
  const lastUse = lastUsedAtMs === undefined ? '-' : clockTime(lastUsedAtMs);
  const sends = scope === 'send' || scope === 'admin';
  const sending = sends ? [priority ?? 'normal', denyTopics ? 'denied' : 'allowed'] : ['-', '-'];
  return [
    name,
    scope,
    projects?.join(', ') ?? 'all',
    ...sending,
    clockTime(createdAtMs),
    createdBy,
    expiryOf(key),
    lastUse,
  ];
}

function revoke(name: string, _flags: unknown, command: Command): Promise<void> {
  return withClient(command, toExistingStore, async (client) => {
    await client.revokeKey(name);
    print({ revoked: name }, `Revoked the key "${name}". Every server refuses it within two seconds.`);
  });
}
