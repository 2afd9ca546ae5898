import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { renderHtml } from '../../src/report/index.js';
import { builtInScenarios } from '../../src/simulator/built-in.js';
import { simulateFile } from '../../src/simulator/index.js';
import { pageOf, tableOf } from '../../src/simulator/report.js';
import { playRollout, rolloutScenarios } from '../../src/simulator/rollouts.js';
import { checkScenario } from '../../src/simulator/scenario.js';
import { runCli } from '../support/cli.js';
import { tempFolder } from '../support/harness.js';

const small = {
  title: '<b>Ours</b>',
  settings: { quotaPerMinute: 3000, ramp: '10s' },
  campaigns: [{ recipients: 1000 }],
  singles: [{ perSecond: 2, to: '10s' }],
  fcm: { dead: 0.1 },
  periods: [{ from: '5s', to: '15s', errors: 0.3, answer: 'internal' }],
};

test('a seed replays exactly, and another seed does not', async () => {
  const first = await simulateFile(small, 5);
  expect(await simulateFile(small, 5)).toEqual(first);
  expect((await simulateFile(small, 6)).runs[0]).not.toEqual(first.runs[0]);
  for (const { accepted, dead, givenUp } of first.runs) expect(accepted + dead + givenUp).toBe(1020);
  // The Admin SDK does not retry a 500.
  expect(first.runs.map(({ givenUp }) => givenUp)).toEqual([0, first.runs[1].errors, 0]);
});

test('the table shows how long each lane waited', async () => {
  const { settings } = small;
  const singles = [{ perSecond: 2, priority: 'urgent', from: '5s', to: '15s' }];
  const simulation = await simulateFile({ settings, campaigns: [{ recipients: 600 }], singles }, 1);
  const [{ waits, finishedMs }] = simulation.runs;
  expect(waits).toMatchObject([
    { lane: 'urgent', kind: 'single sends' },
    { lane: 'bulk', kind: 'campaigns' },
  ]);
  expect(waits[0].p95Ms).toBeLessThan(20);
  expect(waits[1].p95Ms).toBeGreaterThan(finishedMs * 0.9);
  expect(waits[1].p95Ms).toBeLessThan(finishedMs);
  expect(tableOf(simulation).rows.at(-1)[0]).toBe('Wait at p95: bulk campaigns');
});

test('every built-in scenario is valid', () => {
  for (const file of Object.values(builtInScenarios)) expect(checkScenario(file).title).toBe(file.title);
});

test.for([
  [{}, /nothing to send/],
  [[], /the file: .*expected object/],
  [{ ...small, campains: [] }, /campains/],
  [{ ...small, duration: 60 }, /duration: .*unit/],
  [{ ...small, duration: '7h' }, /duration: must be at most 6h/],
  [{ campaigns: [{ recipients: 6e6 }] }, /limit is 5000000/],
  [{ ...small, periods: [{ errors: 8 }] }, /periods\[0\]\.errors/],
  [{ ...small, periods: [{ from: '2m', to: '1m' }] }, /periods\[0\]: must end after/],
  [{ ...small, singles: [{ perSecond: 1 }] }, /singles\[0\]\.to: is missing/],
  [{ ...small, settings: { ramp: 'soon' } }, /settings\.ramp/],
])('a bad scenario names its fault: %j', ([file, fault]) => {
  expect(() => checkScenario(file)).toThrow(fault);
});

describe('a rollout, with soaks of a day', () => {
  test('settles at 25% when the route degrades above 30%, and the page charts it', async () => {
    const scenario = rolloutScenarios['rollout-degraded'];
    const run = await playRollout(scenario, 1, 24);
    expect(run).toMatchObject({ phase: 'rolled-back', percent: 25 });
    const page = renderHtml(pageOf([{ kind: 'rollout', ...scenario, ...run, seed: 1, scale: '' }]));
    expect(page).toContain('Around the breach');
  });

  test('is only held by a blip, and not at all by dead tokens', async () => {
    const sick = (_, ms) => ms >= 106 * 3_600_000 && ms < 106 * 3_600_000 + 20 * 60_000;
    const run = await playRollout({ dead: 0.15, sick }, 1, 24);
    expect(run.percent).toBe(100);
    const types = run.events
      .map(({ type }) => type)
      .filter((type) => ['held', 'recovered', 'rolled-back'].includes(type));
    expect(types).toEqual(['held', 'recovered']);
  });
});

describe.concurrent('pushpace simulate', () => {
  test('plays a file, prints a table and writes one page', async (context) => {
    const cwd = tempFolder(context);
    writeFileSync(join(cwd, 'mine.json'), `\ufeff// Ours\r\n${JSON.stringify(small)}`);
    writeFileSync(join(cwd, 'out.html'), 'an older page');
    const { code, stdout } = await runCli(context, ['simulate', 'mine.json', '--report', 'out.html'], { cwd });
    expect(code).toBe(0);
    expect(stdout).toMatch(/pushpace +full speed +fixed throttle/);
    const page = readFileSync(join(cwd, 'out.html'), 'utf8');
    expect(page).toMatch(/^<!doctype html>.*Rate against quota.*Errors.*Backlog/s);
    expect(page).not.toMatch(/<b>|<script|src=|href=/);
  });

  test('lists the scenarios, and refuses an unknown one', async (context) => {
    expect((await runCli(context, ['simulate', '--json'])).json.map(({ name }) => name)).toContain('brownout');
    const { code, stderr } = await runCli(context, ['simulate', 'brownuot']);
    expect(code).toBe(2);
    expect(stderr).toMatch(/neither a file nor a scenario.*brownout/);
  });
});
