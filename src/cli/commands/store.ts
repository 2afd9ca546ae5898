import type { Command } from 'commander';
import { cancelStoreCopy, copyStore, markStoreRestored } from '../../client/whole-store.js';
import { invalid } from '../../contract/errors.js';
import { type RestoredStore, type RestoreOptions, restoreOptions } from '../../contract/whole-store.js';
import { counted, formatCount } from '../../text/numbers.js';
import { addOptions, addSettings, loadSettings, pickOptions } from '../settings.js';
import { exitOnSignal } from '../signals.js';
import { noteChange, print, say } from '../terminal/output.js';
import { placeWords, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  const group = program.command('store').description('move the whole store, or make a restored backup safe');
  const command = (name: string, help: string) => addSettings(group.command(name).description(help), ['store']);
  command('copy', 'move every project to an empty store, and close this one for good')
    .argument('[target]', 'a path, or a postgres:// URL')
    .option('--cancel', 'give up a copy that was cut short, and open this store again')
    .action(copy);
  addOptions(command('restored', 'make a backup safe that has just been restored'), restoreOptions).action(restored);
}

/** It is every project's, and no server can do this to its own. */
async function storeOf(command: Command): Promise<string> {
  const { settings, sources, given } = await loadSettings(command);
  if ('project' in sources.flags) throw invalid('This is done to every project in the store, so leave out --project');
  if (process.env.PUSHPACE_SERVER && !given('store'))
    throw invalid('This cannot go through PUSHPACE_SERVER. Stop the servers, and name their --store');
  return settings.store;
}

async function copy(target: string | undefined, { cancel }: { cancel?: boolean }, command: Command): Promise<void> {
  if (Boolean(cancel) === (target !== undefined)) throw invalid('Name the store to copy to, or else give --cancel');
  const store = await storeOf(command);
  if (target === undefined) {
    const cancelled = await cancelStoreCopy(store);
    const words = cancelled && `The store is open again. ${cancelled} holds part of its data, so delete that.`;
    return print({ cancelled: cancelled ?? null }, words ?? 'The store is open, and no copy of it is under way.');
  }
  exitOnSignal(() =>
    say('Stopped. Run the same command to copy again, or give up with `pushpace store copy --cancel`.'),
  );
  const copied = await copyStore(store, target, {
    onTable(table) {
      noteChange();
      say(`Copying ${table}`);
    },
  });
  print(
    copied,
    `Moved ${counted(copied.projects.length, 'project')} to ${copied.to}, with ${counted(copied.pending, 'message')} still to send.`,
    'Give it to every process as --store or PUSHPACE_STORE.',
    `${copied.from} now refuses to open. It still holds people's data, so delete it when you are ready.`,
  );
}

function workLines({ campaigns, singleSends }: RestoredStore): Promise<string[]> {
  const row = (work: RestoredStore['singleSends'][number], name: string, next: string) => [
    name,
    placeWords(work),
    formatCount(work.pending),
    formatCount(work.maybeSent),
    next,
  ];
  const rows = [
    ...campaigns.map((one) =>
      row(one, `${one.id} (${one.state})`, one.atMostOnce ? 'end unknown, unsent' : 'are sent again if it goes on'),
    ),
    ...singleSends.map((one) => row(one, 'Single sends', 'are sent again, unless at most once')),
  ];
  const columns = ['Unfinished', 'Project', 'Pending', 'May have gone out', 'Those'];
  return tableLines({ columns, rows }, 'It had no unfinished work.');
}

async function restored(flags: RestoreOptions, command: Command): Promise<void> {
  const result = await markStoreRestored(await storeOf(command), pickOptions(restoreOptions, flags));
  const keys = result.revokedKeys.map(({ name, scope }) => `${name} (${scope})`).join(', ');
  print(
    result,
    `Marked ${result.store} as restored.`,
    '',
    ...(await workLines(result)),
    ...(keys
      ? ['', `Revoked, since any of them may have been: ${keys}. Make new ones with \`pushpace keys add\`.`]
      : []),
    '',
    `Lost, from after ${result.lostSince}:`,
    ...result.lost.map((line) => `  ${line}.`),
  );
}
