import type { Command } from 'commander';
import { hasEnded } from '../../contract/states.js';
import { chooseCampaign, toLook, withClient } from '../open-client.js';
import { commandLine, storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { statusLines } from '../terminal/words.js';

export function register(program: Command): void {
  storeCommand(program, 'pause', 'stop a campaign for now, on every worker')
    .argument('[id]', 'a campaign (default: the only unfinished one)')
    .action((id: string | undefined, _flags, command: Command) =>
      withClient(command, toLook(id), async (client) => {
        const status = await client.pause((await chooseCampaign(client, id)).id);
        const resume = `${status.approval ? 'Once it is approved, resume' : 'Resume'} it with: ${commandLine(command, 'resume', status.id)}`;
        const next = hasEnded(status) ? 'It has already ended, so nothing has changed.' : resume;
        print(status, ...statusLines(status), next);
      }),
    );
}
