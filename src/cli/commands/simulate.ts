import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import type { Command } from 'commander';
import { invalid, messageOf } from '../../contract/errors.js';
import { optional, wholeNumberIn } from '../../contract/values.js';
import type { Simulation } from '../../simulator/index.js';
import { print, printJson, say, wantsJson } from '../terminal/output.js';

export function register(program: Command): void {
  program
    .command('simulate')
    .description('play a spike, an outage or a rollout against a model of FCM; sends nothing')
    .argument('[scenario]', 'a built-in scenario, "all" but the rollouts, or a JSON file (default: list them)')
    .option('--seed <n>', 'the same seed gives the same run (default: 1)')
    .option('--report <file>', 'write the charts to one HTML page')
    .action(simulate);
}

async function simulate(scenario: string | undefined, flags: { seed?: string; report?: string }): Promise<void> {
  const seed = optional('--seed', flags.seed, wholeNumberIn(0, 2 ** 31 - 1)) ?? 1;
  const { scenarioList, simulateBuiltIn, simulateFile } = await import('../../simulator/index.js');
  const { renderHtml, terminalTable } = await import('../../report/index.js');
  const { notesOn, pageOf, summaryOf, tableOf } = await import('../../simulator/report.js');
  if (scenario === undefined && flags.report === undefined) {
    const rows = scenarioList.map(({ name, title }) => [name, title]);
    print(scenarioList, terminalTable({ columns: ['Scenario', 'What it plays'], rows }));
    return say('', 'Play one with: pushpace simulate brownout --report brownout.html');
  }

  const all = scenario === undefined || scenario === 'all';
  const names = scenarioList.map(({ name }) => name);
  const plays = names
    .filter((name) => (all ? !name.startsWith('rollout') : name === scenario))
    .map((name) => () => simulateBuiltIn(name, seed));
  if (!all && plays.length === 0) {
    if (scenario !== '-' && !existsSync(scenario))
      throw invalid(`"${scenario}" is neither a file nor a scenario. The scenarios are all, ${names.join(', ')}`);
    const file = await (await import('../../audience/formats/json-file.js')).readJsonFile(scenario);
    plays.push(() => simulateFile(file, seed));
  }
  // Opened first, so that a wrong path does not cost a whole run, and not emptied until there is a page to write.
  const report =
    flags.report === undefined
      ? undefined
      : await open(flags.report, 'a').catch((error) => Promise.reject(invalid(`--report: ${messageOf(error)}`)));

  try {
    const simulations: Simulation[] = [];
    for (const play of plays) {
      if (process.stderr.isTTY) say('Simulating…');
      const simulation = await play();
      simulations.push(simulation);
      if (!wantsJson)
        print(null, simulation.title, ...summaryOf(simulation), '', terminalTable(tableOf(simulation)), '');
    }
    say(...notesOn(simulations));
    await report?.truncate();
    await report?.writeFile(renderHtml(pageOf(simulations)));
    if (report) say(`Wrote ${flags.report}`);
    printJson(all ? simulations : simulations[0]);
  } finally {
    await report?.close();
  }
}
