import type { Command } from 'commander';
import type { SaveOptions } from '../../contract/campaign-options.js';
import { saveOptions } from '../../contract/campaign-options.js';
import { invalid } from '../../contract/errors.js';
import { userIdWords } from '../../contract/user-ids.js';
import { queryFlag, sourceOf } from '../campaign/request.js';
import { toHandOver, toLook, withClient } from '../open-client.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { clockTime, counted, placeWords, reasonWords, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  const group = program.command('audience').description('keep audiences in the store, ready to send to');

  const adding = storeCommand(group, 'add', 'save an audience, replacing any of that name')
    .argument('<name>')
    .argument('[file...]', 'whatever `send --to` takes')
    .option('--to <file...>', 'the same')
    .option(...queryFlag);
  addOptions(adding, saveOptions).action(add);

  storeCommand(group, 'list', 'list the saved audiences').action((_flags, command: Command) =>
    withClient(command, toLook(), async (client) => {
      const audiences = await client.audiences();
      const rows = audiences.map(({ name, sendable, savedAtMs, columns }) => [
        name,
        sendable,
        clockTime(savedAtMs),
        columns.join(', '),
      ]);
      const table = { columns: ['Audience', 'Recipients', 'Saved', 'Columns'], rows };
      print(audiences, ...(await tableLines(table, `No audiences are saved for ${placeWords(client)}.`)));
    }),
  );

  storeCommand(group, 'remove', 'remove a saved audience; campaigns that use it keep their rows')
    .argument('<name>')
    .action((name: string, _flags, command: Command) =>
      withClient(command, toLook(), async (client) => {
        await client.removeAudience(name);
        print({ removed: name }, `Removed the audience ${name}.`);
      }),
    );
}

function add(
  name: string,
  named: string[],
  flags: SaveOptions & { to?: string[]; query?: string },
  command: Command,
): Promise<void> {
  const files = [...named, ...(flags.to ?? [])];
  if (files.length === 0) throw invalid('Give a name and files, as in: pushpace audience add news tokens.csv');
  return withClient(command, toHandOver, async (client) => {
    const saved = await client.addAudience(name, sourceOf(files, flags.query), pickOptions(saveOptions, flags));
    print(
      saved,
      `Saved the audience ${saved.name} for ${placeWords(client)}: ${counted(saved.sendable, 'recipient')}.`,
      `User ids: ${userIdWords(saved.userIds)}.`,
      ...(saved.sendable < saved.total ? [`Skipped: ${reasonWords(saved.skipped)}.`] : []),
    );
  });
}
