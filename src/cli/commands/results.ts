import { type Command, Option } from 'commander';
import { exportResults } from '../../client/export.js';
import { PushpaceError } from '../../contract/errors.js';
import { outcomes as allOutcomes } from '../../contract/states.js';
import { oneOf, optional } from '../../contract/values.js';
import { addSinkOptions, openSink, settingFiles, writeRecords } from '../files.js';
import { toLook, withClient } from '../open-client.js';
import { collectList, storeCommand } from '../options.js';
import { print, say } from '../terminal/output.js';
import { counted } from '../terminal/words.js';

interface Flags {
  output?: string;
  results?: string;
  format?: string;
  outcome?: string[];
  target?: string;
}

export function register(program: Command): void {
  addSinkOptions(storeCommand(program, 'results', 'list what became of each recipient'))
    .argument('[id]', 'a campaign (default: the latest)')
    .addOption(new Option('--results <file>', 'the same as --output').conflicts('output'))
    .option('--outcome <list>', 'only these, such as failed,expired or pending', collectList)
    .option('--target <token>', 'only this recipient')
    .action(results);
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
        `No row of ${id}${outcomes ? ' with that outcome' : ''} has that target. \`pushpace lookup\` searches every campaign, by user id too.`,
      );
    if (sink.path)
      print({ id, file: sink.path, records }, `Wrote ${counted(records, 'result')} of ${id} to ${sink.path}.`);
  });
}
