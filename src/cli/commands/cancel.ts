import type { Command } from 'commander';
import { chooseCampaign, toLook, withClient } from '../open-client.js';
import { commandLine, storeCommand } from '../options.js';
import { print, say } from '../terminal/output.js';
import { statusLines } from '../terminal/words.js';

export function register(program: Command): void {
  storeCommand(program, 'cancel', 'stop a campaign for good, and report who got it')
    .argument('[id]', 'a campaign (default: the only unfinished one)')
    .action((id: string | undefined, _flags, command: Command) =>
      withClient(command, toLook(id), async (client) => {
        let status = await client.cancel((await chooseCampaign(client, id)).id);
        if (status.pending > 0) {
          say('Cancelled. Waiting for the requests in flight.');
          status = await client.wait(status.id);
        }
        print(
          status,
          ...statusLines(status),
          ...(status.state === 'finished' ? ['It had already finished.'] : []),
          `List who got it with: ${commandLine(command, 'results', status.id, '--outcome', 'accepted')}`,
          ...(status.maybeSent > 0 ? ['Rows of any outcome that are marked maybeSent may have got it too.'] : []),
        );
      }),
    );
}
