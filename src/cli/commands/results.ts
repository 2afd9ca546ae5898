import { type Command, Option } from 'commander';
import { exportResults, exportSingleResults } from '../../client/export.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { outcomes as allOutcomes } from '../../contract/states.js';
import { instantMs, oneOf, optional } from '../../contract/values.js';
import { toLook, withClient } from '../open-client.js';
import { addSinkOptions, openSink, settingFiles, writeRecords } from '../output-files.js';
import { collectList, storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { counted } from '../terminal/words.js';

interface Flags {
  output?: string;
  results?: string;
  format?: string;
  outcome?: string[];
  target?: string;
  singles?: boolean;
  since?: string;
}

export function register(program: Command): void {
  addSinkOptions(storeCommand(program, 'results', 'list what became of each recipient'))
    .argument('[id]', 'a campaign (default: the latest)')
    .addOption(new Option('--results <file>', 'the same as --output').conflicts('output'))
    .option('--outcome <list>', 'only these, such as failed,expired or pending', collectList)
    .option('--target <who>', 'only this token or user id')
    .addOption(
      new Option('--singles', 'those of single sends, which are kept for a day').conflicts(['outcome', 'target']),
    )
    .option('--since <time>', 'with --singles: only those that ended from then on, such as 2027-03-01T00:00Z')
    .action((id: string | undefined, flags: Flags, command: Command) => {
      if (flags.singles && id !== undefined) throw invalid('Give either a campaign or --singles');
      if (!flags.singles && flags.since !== undefined) throw invalid('--since goes with --singles');
      return flags.singles ? singleResults(flags, command) : results(id, flags, command);
    });
}

function singleResults(flags: Flags, command: Command): Promise<void> {
  const sinceMs = optional('--since', flags.since, instantMs);
  return withClient(command, toLook(), async (client, loaded) => {
    const sink = await openSink(flags.output ?? flags.results, flags.format, settingFiles(command, loaded));
    const records = await writeRecords(sink, client.singleResults({ sinceMs }), exportSingleResults);
    if (sink.path) print({ file: sink.path, records }, `Wrote ${counted(records, 'result')} to ${sink.path}.`);
  });
}

function results(given: string | undefined, flags: Flags, command: Command): Promise<void> {
  return withClient(command, toLook(given), async (client, loaded) => {
    const outcomes = flags.outcome?.flatMap(
      (name) => optional('--outcome', name, oneOf([...allOutcomes, 'pending'])) ?? [],
    );
    const sink = await openSink(flags.output ?? flags.results, flags.format, settingFiles(command, loaded));
    const [campaign] = given === undefined ? await client.campaigns({ limit: 1 }) : [await client.status(given)];
    if (!campaign) throw new PushpaceError('not-found', 'There is no campaign yet');
    const { id } = campaign;
    const records = await writeRecords(sink, client.results(id, { outcomes, target: flags.target }), exportResults);
    if (records === 0 && flags.target !== undefined)
      say(
        `No row of ${id}${outcomes ? ' with that outcome' : ''} has that target or user id. \`pushpace lookup\` searches every campaign.`,
      );
    if (sink.path)
      print({ id, file: sink.path, records }, `Wrote ${counted(records, 'result')} of ${id} to ${sink.path}.`);
  });
}
