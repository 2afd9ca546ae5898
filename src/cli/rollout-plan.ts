// `rollout plan`: make a plan, or check an edited one, and write it up.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { invalid } from '../contract/errors.js';
import { numberIn, oneOf, optional } from '../contract/values.js';
import type { RolloutPlan } from '../policy/rollout/index.js';
import { checkOutput, settingFiles, writeReport, writeText } from './files.js';
import { addSettings, collectList, loadSettings } from './options.js';
import { print, quoted, say, wantsJson } from './output.js';
import { remarkLines } from './words.js';

export const usualPlanFile = 'rollout.json';
export const allowUnsafeFlag = [
  '--allow-unsafe',
  "allow coarser steps or shorter times than Google's guide does",
] as const;

type ShapeName =
  | 'targetRps'
  | 'fromRps'
  | 'use'
  | 'rampHours'
  | 'soakHours'
  | `route${'Endpoint' | 'Proxy' | 'Credentials' | 'Region'}`;
type Shape = Partial<Record<ShapeName, string>> & { steps?: string[] };
type Flags = Shape & { allowUnsafe?: boolean; output?: string; report?: string };

const shapeGroup = 'The plan:';

export function registerPlan(group: Command): void {
  const command = group
    .command('plan')
    .description('make an editable plan, or check one that you have edited')
    .argument('[file]', 'a plan to check, in place of --target-rps')
    .option(
      '-o, --output <file>',
      `where the plan goes (default: ${usualPlanFile}, unless that exists or --json is given)`,
    )
    .option('--report <file>', 'write it up for colleagues or Firebase Support: .md or .html')
    .option(...allowUnsafeFlag)
    .optionsGroup(shapeGroup)
    .option('--target-rps <n>', 'requests a second at 100%')
    .option('--from-rps <n>', "today's rate, when growing (default: 0)")
    .option('--use <use>', 'grow, move or adopt (default: move with a route, else grow)')
    .option('--steps <list>', 'percentages (default: 1,5,10,25,50,75,100)', collectList)
    .option('--ramp-hours <n>', 'length of each rise (default: 1 to 6, by step)')
    .option('--soak-hours <n>', 'wait after each rise (default: 168)')
    .option('--route-endpoint <url>', 'move traffic to this endpoint')
    .option('--route-proxy <url>', 'move traffic to this proxy')
    .option('--route-credentials <file>', 'move traffic to this key')
    .option('--route-region <name>', 'move traffic to the workers with this region label');
  addSettings(command, ['quotaPerMinute']).action(plan);
}

async function make(flags: Flags, quotaPerMinute: number | undefined): Promise<RolloutPlan> {
  const number = (name: string, value: unknown) => optional(name, value, numberIn(0, 1e9));
  const targetRps = number('--target-rps', flags.targetRps);
  if (targetRps === undefined) throw invalid('Give --target-rps, or name a plan file to check');
  const route = {
    endpoint: flags.routeEndpoint,
    proxy: flags.routeProxy,
    credentials:
      flags.routeCredentials &&
      (existsSync(flags.routeCredentials) ? resolve(flags.routeCredentials) : flags.routeCredentials),
    region: flags.routeRegion,
  };
  const moves = Object.values(route).some((value) => value !== undefined);
  return (await import('../policy/rollout/plan.js')).makePlan({
    targetRps,
    fromRps: number('--from-rps', flags.fromRps),
    use: optional('--use', flags.use, oneOf(['grow', 'move', 'adopt'])),
    steps: flags.steps?.flatMap((step) => number('--steps', step.replace(/%$/, '')) ?? []),
    rampHours: number('--ramp-hours', flags.rampHours),
    soakHours: number('--soak-hours', flags.soakHours),
    route: moves ? route : undefined,
    quotaPerMinute,
    allowUnsafe: flags.allowUnsafe,
  });
}

async function check(path: string, { allowUnsafe }: Flags, command: Command): Promise<RolloutPlan> {
  const stray = command.options.find(
    (option) => option.helpGroupHeading === shapeGroup && option.attributeName() in command.opts(),
  );
  if (stray) throw invalid(`${stray.long} makes a new plan. To change ${path}, edit it`);
  const { readJsonFile } = await import('../audience/json-file.js');
  return (await import('../policy/rollout/plan.js')).checkPlan(await readJsonFile(path), { allowUnsafe });
}

async function plan(path: string | undefined, flags: Flags, command: Command): Promise<void> {
  const loaded = await loadSettings(command);
  const plan = await (path === undefined ? make(flags, loaded.settings.quotaPerMinute) : check(path, flags, command));
  const unasked = path === undefined && !wantsJson && flags.output === undefined;
  const output = flags.output ?? (unasked && !existsSync(usualPlanFile) ? usualPlanFile : undefined);
  const inputs = [...settingFiles(command, loaded), ...(path ? [path] : [])];
  if (output) await checkOutput(output, inputs);
  if (flags.report) await checkOutput(flags.report, output ? [...inputs, output] : inputs);

  const { rolloutChart, rolloutPage, rolloutTable, terminalChart, terminalTable } = await import('../report/index.js');
  if (output) await writeText(output, `${JSON.stringify(plan, null, 2)}\n`);
  print(
    plan,
    terminalTable(rolloutTable(plan)),
    '',
    terminalChart(rolloutChart(plan), { width: Math.min(100, process.stdout.columns || 80) }),
    '',
    ...remarkLines(plan),
  );
  if (flags.report) await writeReport(flags.report, rolloutPage(plan));
  if (output) say(`Wrote the plan to ${output}. Edit it if you like, then: pushpace rollout start ${quoted(output)}`);
  else if (unasked) say(`${usualPlanFile} exists and was left as it is. To write this plan, add --output.`);
}
