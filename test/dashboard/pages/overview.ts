import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { timezoneId } from '../../support/browser.js';
import { until } from '../../support/harness.js';
import { inAYear, open } from '../rig.js';

export function overviewTests() {
  test('puts the campaign that is sending before 21 newer ones, and names a paused backlog', async (context) => {
    const { page, service, problems, launch, see, refresh } = await open(context);
    await launch(makeTokens(500), { id: 'sending', rate: 1 });
    for (let index = 0; index < 21; index++)
      await launch([`token-${index}`], {
        id: `later-${index}`,
        at: inAYear(),
        message: { data: { index: `${index}` } },
      });
    await refresh();
    await see('These are 20 of 22.');
    const rows = page.getByRole('region', { name: 'Unfinished campaigns' }).getByRole('row');
    expect(await rows.nth(1).textContent()).toMatch(/^sendingRunning/);
    expect(await rows.nth(2).textContent()).toContain(
      `, ${inAYear().toLocaleDateString('en-US', { timeZone: timezoneId, year: 'numeric' })} `,
    );

    for (const { id } of await service.campaigns()) await service.pause(id);
    await refresh();
    await see('Waiting for a person');
    await see(/Paused or halted campaigns hold a backlog of \d+/);
    expect(problems).toEqual([]);
  });

  test('counts requests as sent while FCM has yet to answer any, and says why the ceiling is low', async (context) => {
    const { page, emulator, service, launch, see } = await open(context, { fcm: { latencyMs: 60_000 } });
    await service.startRollout(
      { use: 'grow', fromRps: 20, targetRps: 30, steps: [{ percent: 100, rampHours: 6, soakHours: 24 }] },
      { allowUnsafe: true },
    );
    const answers = [];
    page.on(
      'response',
      (response) =>
        response.url().includes('api/history') &&
        response.json().then(
          ({ points }) => answers.push(...points),
          () => {},
        ),
    );
    await launch(makeTokens(20));
    const point = await until(() => answers.find(({ sent }) => sent > 0));
    expect(point.p95Ms).toBe(null);
    await see('The rollout keeps all but urgent messages to 20 a second.');
    // The server would wait for its answers before it closed.
    await emulator.close();
  });
}
