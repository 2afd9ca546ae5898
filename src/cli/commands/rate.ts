import type { Command } from 'commander';
import { readRate } from '../../contract/readers.js';
import { hasEnded, unfinishedStates } from '../../contract/states.js';
import { optional } from '../../contract/values.js';
import { formatRate } from '../../report/format.js';
import { toLook, withClient } from '../open-client.js';
import { storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';

export function register(program: Command): void {
  storeCommand(program, 'rate', "change a campaign's own rate while it runs")
    .argument('<id>', 'a campaign')
    .argument('<rate>', 'most requests a second, or off')
    .action((id: string, rate: string, _flags, command: Command) =>
      withClient(command, toLook(id), async (client) => {
        const status = await client.setRate(id, rateOf(rate));
        const pace = status.rate === undefined ? 'has no rate of its own' : `goes at up to ${formatRate(status.rate)}`;
        const unfinished = await client.campaigns({ states: unfinishedStates, limit: 10_000 });
        print(
          status,
          `Campaign ${id} (${status.state}) ${hasEnded(status) ? 'has ended, and sends nothing more' : pace}.`,
          ...unfinished.filter(({ corrects }) => corrects === id).map((one) => `Its correction ${one.id} ${pace}.`),
        );
      }),
    );
}

export function rateOf(text: string): number | null {
  return text.toLowerCase() === 'off' ? null : (optional('rate', text, readRate) ?? null);
}
