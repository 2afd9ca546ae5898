import type { Command } from 'commander';
import { type CapFilter, type CapOptions, capFilter, capOptions } from '../../contract/caps.js';
import { invalid } from '../../contract/errors.js';
import { capWords, periodWords } from '../../report/caps.js';
import { toHandOver, toLook, withClient } from '../open-client.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { placeWords, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  const group = program.command('caps').description('limit how many messages each person gets');
  addOptions(
    storeCommand(group, 'set', 'add a cap, or change the one with this category and period'),
    capOptions,
  ).action(set);
  storeCommand(group, 'list', 'show the caps').action(list);
  addOptions(storeCommand(group, 'remove', "remove a category's caps"), capFilter).action(remove);
}

function set(flags: Partial<CapOptions>, command: Command): Promise<void> {
  const options = pickOptions(capOptions, flags);
  const { max, per } = options;
  if (max === undefined || per === undefined) throw invalid('A cap needs --max and --per, as in --max 2 --per 24h');
  return withClient(command, toHandOver, async (client, { settings }) => {
    if (client.start && settings.store === ':memory:') throw invalid('A store in memory would forget it at once');
    const { cap, warnings } = await client.setCap({ ...options, max, per });
    for (const warning of warnings) say(`Warning: ${warning}`);
    print({ cap }, `Each person now gets ${capWords(cap)}, from ${placeWords(client)}.`);
  });
}

function list(_flags: unknown, command: Command): Promise<void> {
  return withClient(command, toLook(), async (client) => {
    const caps = await client.caps();
    const rows = caps.map(({ category, max, perMs }) => [category ?? '(all together)', max, periodWords(perMs)]);
    const table = { columns: ['Category', 'Max', 'Per'], rows };
    print({ caps }, ...(await tableLines(table, `No caps for ${placeWords(client)}.`)));
  });
}

function remove(flags: CapFilter, command: Command): Promise<void> {
  return withClient(command, toLook(), async (client) => {
    const removed = await client.removeCaps(pickOptions(capFilter, flags));
    print({ removed }, ...removed.map((cap) => `Removed the cap of ${capWords(cap)}, from ${placeWords(client)}.`));
  });
}
