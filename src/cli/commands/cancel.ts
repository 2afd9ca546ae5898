import type { Command } from 'commander';
import { type CancelOptions, cancelOptions } from '../../contract/campaigns.js';
import { counted } from '../../text/numbers.js';
import { chooseCampaign, toLook, withClient } from '../open-client.js';
import { addOptions, commandLine, storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { statusLines } from '../terminal/words.js';

export function register(program: Command): void {
  addOptions(storeCommand(program, 'cancel', 'stop a campaign for good, and report who got it'), cancelOptions)
    .argument('[id]', 'a campaign (default: the only unfinished one)')
    .action((id: string | undefined, { keepCorrections }: CancelOptions, command: Command) =>
      withClient(command, toLook(id), async (client) => {
        const cancelled = await client.cancel((await chooseCampaign(client, id)).id, { keepCorrections });
        let status = cancelled;
        if (status.pending > 0) {
          say('Cancelled. Waiting for the requests in flight.');
          status = { ...cancelled, ...(await client.wait(status.id)) };
        }
        for (const { id: correction, uncorrected } of cancelled.stoppedCorrections ?? [])
          say(
            `Its correction ${correction} was cancelled too, so ${counted(uncorrected, 'recipient')} may keep the old message.`,
          );
        if (cancelled.stoppedCorrections)
          say(`To correct them all the same: ${commandLine(command, 'amend', status.id, '--replace-sent')}`);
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
