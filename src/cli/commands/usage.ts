import type { Command } from 'commander';
import { usageOptions } from '../../contract/usage.js';
import { formatCount, formatPercent } from '../../report/format.js';
import { peakWords, periodWords, quotaWords, usagePage, usageTable, verdictWords } from '../../report/usage.js';
import { toLook, withClient } from '../open-client.js';
import { checkOutput, settingFiles, writeReport } from '../output-files.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { counted, factLines, placeWords, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  addOptions(
    storeCommand(program, 'usage', "show the quota's history, and whether more can be asked for"),
    usageOptions,
  )
    .option('--report <file>', 'write it up with charts for Firebase Support: .html or .md')
    .action(show);
}

function show(flags: { report?: string }, command: Command): Promise<void> {
  return withClient(command, toLook(), async (client, loaded) => {
    if (flags.report) await checkOutput(flags.report, settingFiles(command, loaded));
    const usage = await client.usage(pickOptions(usageOptions, flags));
    if (flags.report) await writeReport(flags.report, usagePage(usage));
    print(
      usage,
      ...factLines([
        ['Project', placeWords(usage)],
        ['Period', periodWords(usage)],
        ['Requests', `${formatCount(usage.requests)}, with ${formatPercent(usage.quietWindowShare)} in quiet windows`],
        ['Quota', quotaWords(usage)],
        ['Peak', peakWords(usage)],
        ['At 80%', `${counted(usage.minutesAbove80, 'minute')}, and at most ${usage.longestRunAbove80} in a row`],
        ['Errors', `${counted(usage.clientErrors, 'client error')}, and ${formatCount(usage.throttled)} answered 429`],
      ]),
      '',
      ...(await tableLines(usageTable(usage), 'Nothing was sent in this period.')),
      '',
      verdictWords(usage),
      ...usage.conditions.map(({ met, asked, found }) => `  ${met ? 'Met:    ' : 'Not met:'} ${asked} ${found}`),
    );
  });
}
