import { describe, expect, test } from 'vitest';
import { until } from '../support/harness.js';
import { rigFor, send } from './rig.js';

describe.concurrent('the quota and the ramp', () => {
  test('of a command that hands over are not forecast, and it says so', async (context) => {
    const { run, look } = await rigFor(context, 900);
    const { stderr } = await run(`${send} --id handed --quota 600 --detach`);
    const { json } = await look('status handed --json');
    expect(stderr).toMatch(/--ramp has no effect.*assumes 60s/);
    expect(stderr).toContain('on a quota of 600,000 a minute');
    expect(json.plannedEndMs - json.startsAtMs).toBeLessThan(10_000);
    expect(json.plannedEndMs - json.startsAtMs).toBeGreaterThan(1000);
  });

  test('are logged by a worker and a send when one overrules the other', async (context) => {
    const { start, look } = await rigFor(context, 400);
    const worker = start('worker --quota 60000');
    await until(async () => (await look('status --json')).json?.workers?.length === 1);
    // It must outlast a renewal of the worker's, which is when that learns of it.
    const sending = start(`${send} --quota 1200 --rate 1`);
    const change = /The quota for every process on this store is 1,200 a minute \(stated by process \d+ on /;
    for (const { output } of [sending, worker]) await context.expect.poll(() => output.stderr).toMatch(change);
  });
});
