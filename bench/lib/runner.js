// Runs cases, takes medians, and keeps the list of what missed or went wrong.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { formatNumber, medians, show } from './figures.js';
import { withScope } from './scope.js';

/**
 * @typedef {object} Case
 * @property {string} name Parts split by `/`, each of which `--only` can select.
 * @property {number} [size]
 * @property {number} [seconds]
 * @property {number} [runs]
 * @property {(scope: object, options: Case) => Promise<object>} run Returns figures by label. Throws on a wrong result.
 * @property {(figures: object, others: object) => object[]} [targets] `others` holds earlier cases' figures by name.
 */

const longestRunSeconds = 3600;
const missed = [];
const wrong = [];

function labelOf({ name, size, seconds }) {
  const amounts = [size && formatNumber(size), seconds && `${seconds} s`].filter(Boolean);
  return amounts.length > 0 ? `${name} (${amounts.join(', ')})` : name;
}

export async function runSuite({ name: suite, about, cases }) {
  console.log(`\n${suite}: ${about}`);
  const resultsByCase = new Map(cases.map((one) => [one, []]));
  // The cases take turns, so that a machine whose speed drifts favours none of them.
  const rounds = Math.max(...cases.map(({ runs }) => runs));
  for (let run = 1; run <= rounds; run++) {
    for (const [one, results] of resultsByCase) {
      if (run > one.runs) continue;
      try {
        results.push(await withScope((scope) => one.run(scope, one), longestRunSeconds + (one.seconds ?? 0)));
        show(one.runs > 1 ? `${labelOf(one)}, run ${run}` : labelOf(one), results.at(-1));
      } catch (error) {
        console.log(`  ${labelOf(one)}: WRONG: ${error.message}`);
        wrong.push(`${suite} ${one.name}`);
        resultsByCase.delete(one);
      }
    }
  }
  sumUp(suite, resultsByCase);
}

function sumUp(suite, resultsByCase) {
  const figuresByName = {};
  for (const [one, results] of resultsByCase) {
    const figures = medians(results);
    figuresByName[one.name] = figures;
    const targets = one.targets?.(figures, figuresByName) ?? [];
    if (one.runs > 1) show(`${labelOf(one)}, median of ${one.runs}`, figures);
    else if (targets.length > 0) console.log(`  ${labelOf(one)}:`);
    for (const target of targets) judge(`${suite} ${one.name}`, target);
  }
}

function judge(name, { what, value, atLeast, atMost }) {
  const bound = atLeast ?? atMost;
  if (Number.isNaN(value)) {
    if (bound !== undefined) console.log(`    ${what}: not judged, as it needs another case or a longer run`);
    return;
  }
  if (bound === undefined) return console.log(`    ${what}: ${formatNumber(value)}`);
  const met = atLeast === undefined ? value <= atMost : value >= atLeast;
  const line = `${what}: ${formatNumber(value)}, target at ${atLeast === undefined ? 'most' : 'least'} ${formatNumber(bound)}`;
  console.log(`    ${line}: ${met ? 'met' : 'MISSED'}`);
  if (!met) missed.push(`${name}: ${line}`);
}

/** A check is a script of its own. Its first argument says how large or how long, in a unit that it states. */
export async function runCheck(name, { size, seconds }) {
  console.log(`\n${name}:`);
  const script = fileURLToPath(new URL(`../checks/${name}.js`, import.meta.url));
  const amount = size ?? seconds;
  const code = await withScope(async (scope) => {
    const child = spawn(process.execPath, [script, ...(amount ? [String(amount)] : [])], { stdio: 'inherit' });
    const exited = once(child, 'exit');
    scope.defer(() => child.kill() && exited);
    return (await exited)[0];
  }, longestRunSeconds).catch((error) => console.log(`  ${error.message}`));
  if (code !== 0) wrong.push(name);
}

/** Returns the exit code. A missed target depends on the machine, so only a wrong result fails. */
export function summarise() {
  console.log(`\n${missed.length} missed, ${wrong.length} wrong, in ${Math.round(process.uptime())} s.`);
  for (const line of missed) console.log(`  MISSED ${line}`);
  for (const name of wrong) console.log(`  WRONG ${name}`);
  return wrong.length > 0 ? 1 : 0;
}
