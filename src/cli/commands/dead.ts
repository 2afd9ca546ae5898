import type { Command } from 'commander';
import { exportDeadTokens } from '../../client/export.js';
import type { DeadToken } from '../../contract/dead-tokens.js';
import { invalid } from '../../contract/errors.js';
import { instantMs, optional, wholeNumberIn } from '../../contract/values.js';
import { formatCount } from '../../report/format.js';
import { toLook, withClient } from '../open-client.js';
import { addSinkOptions, openSink, settingFiles, writeRecords } from '../output-files.js';
import { storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { briefTarget, clockTime, counted, placeWords, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  const group = program.command('dead').description('tokens that FCM has said are gone, which later sends skip');
  storeCommand(group, 'list', 'count them, and show some').option('--limit <n>', 'how many to show', '20').action(list);
  addSinkOptions(storeCommand(group, 'export', 'write them all, with your row id, the reason and the time'))
    .argument('[file]', 'the same as --output')
    .option('--since <time>', 'only those found from then on, such as 2027-03-01T00:00Z')
    .action(exportAll);
  storeCommand(group, 'clear', 'forget these tokens, or all, so that they are tried again')
    .argument('[token...]')
    .action(clear);
}

function list(flags: { limit: string }, command: Command): Promise<void> {
  const limit = optional('--limit', flags.limit, wholeNumberIn(0, 10_000)) ?? 0;
  return withClient(command, toLook(), async (client) => {
    const count = await client.countDeadTokens();
    let tokens: DeadToken[] = [];
    for await (const page of client.deadTokens()) {
      tokens = tokens.concat(page).slice(0, limit);
      if (tokens.length === limit) break;
    }
    const rows = tokens.map(({ target, id, reason, atMs }) => [
      briefTarget(target),
      id ?? '-',
      reason,
      clockTime(atMs),
    ]);
    print(
      { count, tokens },
      `${counted(count, 'dead token')} for ${placeWords(client)}.`,
      ...(rows.length > 0 ? await tableLines({ columns: ['Token', 'Your id', 'Reason', 'Found'], rows }) : []),
      ...(count > rows.length
        ? [`… and ${formatCount(count - rows.length)} more, which \`pushpace dead export\` writes.`]
        : []),
    );
  });
}

function exportAll(
  file: string | undefined,
  flags: { output?: string; format?: string; since?: string },
  command: Command,
): Promise<void> {
  if (file && flags.output) throw invalid('Name one file to write');
  const sinceMs = optional('--since', flags.since, instantMs);
  return withClient(command, toLook(), async (client, loaded) => {
    const sink = await openSink(file ?? flags.output, flags.format, settingFiles(command, loaded));
    const records = await writeRecords(sink, client.deadTokens({ sinceMs }), exportDeadTokens);
    if (sink.path) print({ file: sink.path, records }, `Wrote ${counted(records, 'dead token')} to ${sink.path}.`);
  });
}

function clear(tokens: string[], _flags: unknown, command: Command): Promise<void> {
  return withClient(command, toLook(), async (client) => {
    const cleared = await client.clearDeadTokens(tokens.length > 0 ? tokens : undefined);
    print({ cleared }, `Forgot ${counted(cleared, 'dead token')} for ${placeWords(client)}.`);
  });
}
