import type { Command } from 'commander';
import { chooseCampaign, toLook, withClient } from '../open-client.js';
import { commandLine, storeCommand } from '../options.js';
import { print } from '../terminal/output.js';
import { statusLines } from '../terminal/words.js';

export function register(program: Command): void {
  storeCommand(program, 'pause', 'stop a campaign for now, on every worker')
    .argument('[id]', 'a campaign (default: the only unfinished one)')
    .action((id: string | undefined, _flags, command: Command) =>
      withClient(command, toLook(id), async (client) => {
        const status = await client.pause((await chooseCampaign(client, id)).id);
        const next =
          status.state === 'paused'
            ? `Resume it with: ${commandLine(command, 'resume', status.id)}`
            : 'It has already ended, so nothing has changed.';
        print(status, ...statusLines(status), next);
      }),
    );
}
