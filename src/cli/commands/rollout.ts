import type { Command } from 'commander';
import type { RolloutView } from '../../contract/rollouts.js';
import { allowUnsafe, type SteeringCommand, steeringCommands, steeringOptions } from '../../contract/rollouts.js';
import { formatCount, formatDuration, formatPercent, formatRate, hourMs } from '../../report/format.js';
import { type ServiceClient, toHandOver, toLook, withClient } from '../open-client.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { clockTime, type Fact, factLines, placeWords } from '../terminal/words.js';
import { registerPlan, usualPlanFile } from './rollout-plan.js';

const eventsShown = 8;

export function register(program: Command): void {
  const group = program.command('rollout').description('grow or move traffic in guarded steps');
  registerPlan(group);

  storeCommand(group, 'start', 'start a plan')
    .argument('[file]', 'the plan', usualPlanFile)
    .option(allowUnsafe.flag, allowUnsafe.help)
    .action(async (path: string, flags: { allowUnsafe?: boolean }, command: Command) => {
      const plan = await (await import('../../audience/formats/json-file.js')).readJsonFile(path);
      await withClient(command, toHandOver, async (client) => {
        show(client, await client.startRollout(plan, { allowUnsafe: flags.allowUnsafe }));
        if ((await client.overview()).workers.length === 0)
          say('No process is sending. The rollout moves only while one is, such as `pushpace worker`.');
      });
    });

  const simple = (name: string, description: string, act: (client: ServiceClient) => Promise<void>) =>
    storeCommand(group, name, description).action((_flags, command: Command) => withClient(command, toLook(), act));
  simple('status', 'show the position, the guards and the history', async (client) =>
    show(client, await client.rollout()),
  );
  for (const [verb, description] of Object.entries(steeringCommands))
    addOptions(storeCommand(group, verb, description), steeringOptions).action((flags: object, command: Command) =>
      withClient(command, toLook(), async (client) =>
        show(client, await client.steerRollout(verb as SteeringCommand, pickOptions(steeringOptions, flags))),
      ),
    );
  simple('clear', 'forget a rollout that has ended, with its route and its ceiling', async (client) => {
    await client.clearRollout();
    show(client, undefined);
  });
}

function show(client: ServiceClient, rollout: RolloutView | undefined): void {
  if (rollout) print(rollout, ...rolloutLines(client, rollout));
  else print(null, `There is no rollout for ${placeWords(client)}.`);
}

function rolloutLines(
  client: ServiceClient,
  { description, use, plan, ceilingRps, guards, history }: RolloutView,
): string[] {
  const { limits, window } = guards;
  const facts: Fact[] = [
    ['Project', placeWords(client)],
    [
      'Plan',
      `${use}, ${use === 'grow' ? `from ${formatRate(plan.fromRps ?? 0)} ` : ''}to ${formatRate(plan.targetRps)} by ${plan.steps.map(({ percent }) => `${percent}%`).join(', ')}`,
    ],
    [
      'Guards',
      `p95 within ${limits.p95Ms} ms and errors within ${limits.errorPercent}%, over ${formatDuration(limits.windowHours * hourMs)}`,
    ],
    [
      'Measured',
      `${formatCount(window.requests)} requests, ${formatPercent(window.errorPercent / 100)} errors, ${formatPercent(window.slowPercent / 100)} slower than ${limits.p95Ms} ms`,
    ],
  ];
  if (guards.explanation) facts.push(['Breach', guards.explanation]);
  if (ceilingRps !== null) facts.push(['Ceiling', formatRate(ceilingRps)]);
  const events = history
    .slice(-eventsShown)
    .map(
      ({ atMs, type, by, message }) =>
        `  ${clockTime(atMs, true)}  ${type}${by === 'person' ? ' by hand' : ''}: ${message}`,
    );
  return [description, ...factLines(facts), '', ...events];
}
