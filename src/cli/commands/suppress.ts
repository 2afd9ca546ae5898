import type { Command } from 'commander';
import { exportSuppressions } from '../../client/export.js';
import { invalid } from '../../contract/errors.js';
import { maxListItems } from '../../contract/kinds.js';
import {
  type SuppressionFilter,
  type SuppressionPlan,
  type SuppressOptions,
  suppressionFilter,
  suppressOptions,
} from '../../contract/suppressions.js';
import { formatCount } from '../../report/format.js';
import type { FileFlags, Names } from '../given-people.js';
import { type ServiceClient, toHandOver, toLook, withClient } from '../open-client.js';
import { addSinkOptions, openSink, settingFiles, writeRecords } from '../output-files.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { briefTarget, clockTime, counted, placeWords, tableLines } from '../terminal/words.js';

type ChangeFlags = FileFlags & { file?: string };

/** At a token's usual length, this many fit in one request to a server. */
const namesPerCall = maxListItems / 2;

export function register(program: Command): void {
  const group = program.command('suppress').description('opt-outs, which every send is checked against as it goes');
  const changing = (name: string, description: string) =>
    addOptions(storeCommand(group, name, description), suppressOptions)
      .argument('[who...]', 'targets or user ids')
      .option('--file <file>', 'whatever `send --exclude` takes, or an export; - for stdin')
      .option('--column <name>', 'with --file: the column that has them (default: found)')
      .option('--encoding <name>', 'with --file: such as windows-1252 (default: UTF-8)');
  changing('add', 'stop sending to these people').action(add);
  changing('remove', 'take back what add did with the same category').action(remove);
  addOptions(storeCommand(group, 'list', 'count them, and show the newest'), suppressionFilter).action(list);
  addSinkOptions(storeCommand(group, 'export', 'write them all, with the category and the time'))
    .argument('[file]', 'the same as --output')
    .option('--category <name>', 'only those for this category')
    .action(exportAll);
}

const namesOf = async (who: string[], flags: ChangeFlags) =>
  (await import('../given-people.js')).givenNames(who, flags);

/** The arguments of each call that the names take. */
function* callsFor(names: Names): Generator<[string[], SuppressOptions]> {
  for (const [category, all] of names)
    for (let from = 0; from < all.length; from += namesPerCall)
      yield [all.slice(from, from + namesPerCall), { category }];
}

async function change(client: ServiceClient, operation: 'suppress' | 'unsuppress', names: Names) {
  let given = 0;
  let changed = 0;
  for (const [who, options] of callsFor(names)) {
    given += who.length;
    changed += await client[operation](who, options);
  }
  return { changed, others: given - changed };
}

async function add(who: string[], flags: ChangeFlags, command: Command): Promise<void> {
  const names = await namesOf(who, flags);
  await withClient(command, toHandOver, async (client, { settings }) => {
    if (client.start && settings.store === ':memory:') throw invalid('A store in memory would forget them at once');
    // Every part is checked before the first is added.
    const plans: SuppressionPlan[] = [];
    for (const call of callsFor(names)) plans.push(await client.planSuppression(...call));
    const { changed, others } = await change(client, 'suppress', names);
    for (const warning of new Set(plans.flatMap(({ warnings }) => warnings))) say(`Warning: ${warning}`);
    const unreachable = [...new Set(plans.flatMap((plan) => plan.unreachable))];
    const already = others > 0 ? ` ${formatCount(others)} had been added before.` : '';
    print(
      { added: changed, ...(unreachable.length > 0 && { unreachable }) },
      `Added ${counted(changed, 'suppression')} for ${placeWords(client)}.${already}`,
    );
  });
}

async function remove(who: string[], flags: ChangeFlags, command: Command): Promise<void> {
  const names = await namesOf(who, flags);
  await withClient(command, toLook(), async (client) => {
    const { changed, others } = await change(client, 'unsuppress', names);
    const absent =
      others > 0
        ? ` ${formatCount(others)} had none with that category. \`pushpace suppress list --who\` shows what one has.`
        : '';
    print({ removed: changed }, `Removed ${counted(changed, 'suppression')} for ${placeWords(client)}.${absent}`);
  });
}

function list(flags: SuppressionFilter, command: Command): Promise<void> {
  return withClient(command, toLook(), async (client) => {
    const page = await client.suppressions(pickOptions(suppressionFilter, flags));
    const rows = page.suppressions.map(({ id, who, category, at }) => [
      briefTarget(who),
      category ?? '(everything)',
      clockTime(Date.parse(at)),
      String(id),
    ]);
    print(
      page,
      `${counted(page.total, 'suppression')} in all for ${placeWords(client)}.`,
      ...(rows.length > 0 ? await tableLines({ columns: ['Who', 'Category', 'Added', 'Id'], rows }) : []),
    );
  });
}

function exportAll(
  file: string | undefined,
  flags: SuppressOptions & { output?: string; format?: string },
  command: Command,
): Promise<void> {
  if (file && flags.output) throw invalid('Name one file to write');
  return withClient(command, toLook(), async (client, loaded) => {
    const sink = await openSink(file ?? flags.output, flags.format, settingFiles(command, loaded));
    const records = await writeRecords(sink, client.allSuppressions({ category: flags.category }), exportSuppressions);
    if (sink.path) print({ file: sink.path, records }, `Wrote ${counted(records, 'suppression')} to ${sink.path}.`);
  });
}
