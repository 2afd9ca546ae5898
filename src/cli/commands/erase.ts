import type { Command } from 'commander';
import type { Erasure } from '../../contract/erasure.js';
import { invalid } from '../../contract/errors.js';
import { maxListItems } from '../../contract/kinds.js';
import { erasureLines } from '../../report/erasure.js';
import { counted, formatCount } from '../../text/numbers.js';
import type { FileFlags } from '../given-people.js';
import { toLook, withClient } from '../open-client.js';
import { storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';

type Flags = FileFlags & { file?: string; yes?: boolean };

/** At a token's usual length, this many fit in one request to a server. */
const maxNames = maxListItems / 2;

export function register(program: Command): void {
  storeCommand(program, 'erase', "remove people's targets, ids and values from the store for good")
    .argument('[who...]', 'user ids, or targets')
    .option('--file <file>', 'whatever `send --exclude` takes; - for stdin')
    .option('--column <name>', 'with --file: the column that has them (default: found)')
    .option('--encoding <name>', 'with --file: such as windows-1252 (default: UTF-8)')
    .option('-y, --yes', 'do not ask')
    .action(erase);
}

async function namesOf(who: string[], { file, column, encoding }: Flags): Promise<string[]> {
  const { givenNames } = await import('../given-people.js');
  const names = [...new Set([...(await givenNames(who, { file, column, encoding })).values()].flat())];
  if (names.length === 0) throw invalid(`${file} names nobody`);
  if (names.length > maxNames) throw invalid(`${file} has over ${formatCount(maxNames)} names. Split it`);
  return names;
}

const indented = (erasure: Erasure) => erasureLines(erasure).map((line) => `  ${line}`);

async function erase(who: string[], flags: Flags, command: Command): Promise<void> {
  const names = await namesOf(who, flags);
  const given = counted(names.length, 'name');
  await withClient(command, toLook(), async (client) => {
    if (!flags.yes) {
      say(`What ${client.project} holds under ${given}:`, ...indented(await client.planErasure(names)));
      if (!process.stderr.isTTY)
        throw invalid('Nothing was erased. It cannot be undone, so add --yes', { option: 'yes' });
      const { confirm } = await import('../terminal/confirm.js');
      if (!(await confirm('Erase it for good?'))) throw invalid('Not confirmed. Nothing was erased');
    }
    const erasure = await client.erase(names);
    print(
      erasure,
      `Erased what ${client.project} held under ${given}:`,
      ...indented(erasure),
      'Backups, exported files and what FCM has already accepted are beyond its reach.',
    );
  });
}
