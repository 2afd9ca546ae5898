// `rollout plan`: make a plan, or check an edited one, and write it up.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { readOptions } from '../../contract/declare.js';
import { invalid } from '../../contract/errors.js';
import type { RolloutPlan } from '../../contract/rollout-plan.js';
import { allowUnsafe, rolloutPlanOptions } from '../../contract/rollouts.js';
import { checkOutput, settingFiles, writeReport, writeText } from '../output-files.js';
import { addOptions, addSettings, loadSettings, pickOptions } from '../settings.js';
import { print, quoted, say, wantsJson } from '../terminal/output.js';
import { remarkLines } from '../terminal/words.js';

export const usualPlanFile = 'rollout.json';

interface Flags {
  routeEndpoint?: string;
  routeProxy?: string;
  routeCredentials?: string;
  routeRegion?: string;
  allowUnsafe?: boolean;
  output?: string;
  report?: string;
}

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
    .option(allowUnsafe.flag, allowUnsafe.help)
    .optionsGroup(shapeGroup);
  addOptions(command, rolloutPlanOptions)
    .option('--route-endpoint <url>', 'move traffic to this endpoint')
    .option('--route-proxy <url>', 'move traffic to this proxy')
    .option('--route-credentials <file>', 'move traffic to this key')
    .option('--route-region <name>', 'move traffic to the workers with this region label');
  addSettings(command, ['quotaPerMinute']).action(plan);
}

async function make(flags: Flags, quotaPerMinute: number | undefined): Promise<RolloutPlan> {
  const { targetRps, ...shape } = readOptions('an option', rolloutPlanOptions, pickOptions(rolloutPlanOptions, flags));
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
  return (await import('../../policy/rollout/plan.js')).makePlan({
    targetRps,
    ...shape,
    route: moves ? route : undefined,
    quotaPerMinute,
    allowUnsafe: flags.allowUnsafe,
  });
}

async function check(path: string, flags: Flags, command: Command): Promise<RolloutPlan> {
  const stray = command.options.find(
    (option) => option.helpGroupHeading === shapeGroup && option.attributeName() in command.opts(),
  );
  if (stray) throw invalid(`${stray.long} makes a new plan. To change ${path}, edit it`);
  const { readJsonFile } = await import('../../audience/formats/json-file.js');
  return (await import('../../policy/rollout/plan.js')).checkPlan(await readJsonFile(path), {
    allowUnsafe: flags.allowUnsafe,
  });
}

async function plan(path: string | undefined, flags: Flags, command: Command): Promise<void> {
  const loaded = await loadSettings(command);
  const plan = await (path === undefined ? make(flags, loaded.settings.quotaPerMinute) : check(path, flags, command));
  const unasked = path === undefined && !wantsJson && flags.output === undefined;
  const output = flags.output ?? (unasked && !existsSync(usualPlanFile) ? usualPlanFile : undefined);
  const inputs = [...settingFiles(command, loaded), ...(path ? [path] : [])];
  if (output) await checkOutput(output, inputs);
  if (flags.report) await checkOutput(flags.report, output ? [...inputs, output] : inputs);

  const { rolloutChart, rolloutPage, rolloutTable, terminalChart, terminalTable } = await import(
    '../../report/index.js'
  );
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
