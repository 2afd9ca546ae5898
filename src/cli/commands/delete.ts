import type { Command } from 'commander';
import { invalid } from '../../contract/errors.js';
import { hasEnded } from '../../contract/states.js';
import { toLook, withClient } from '../open-client.js';
import { storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { counted } from '../terminal/words.js';

export function register(program: Command): void {
  storeCommand(program, 'delete', "remove an ended campaign's rows, results and message for good")
    .argument('<id>', 'a campaign that is finished or cancelled')
    .option('-y, --yes', 'do not ask')
    .action(remove);
}

function remove(id: string, { yes }: { yes?: boolean }, command: Command): Promise<void> {
  return withClient(command, toLook(id), async (client) => {
    const { state, total } = await client.status(id);
    const recipients = counted(total, 'recipient');
    if (!yes && process.stderr.isTTY && hasEnded({ state })) {
      const { confirm } = await import('../terminal/confirm.js');
      if (!(await confirm(`Delete ${id}, and the results of its ${recipients}?`)))
        throw invalid('Not confirmed. Nothing was deleted');
    }
    await client.deleteCampaign(id);
    print({ deleted: id, total }, `Deleted ${id}, with ${recipients}. Its id stays taken.`);
  });
}
