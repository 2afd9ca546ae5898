// The whole sender over real sockets, judged by what the emulator saw.
import { describe, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { defaultTiming } from '../../src/engine/options.js';
import { emulatorFor, lost, serviceFor, until } from '../support/harness.js';
import { SkippingClock } from '../support/skipping-clock.js';

/** A sender whose waits for retries can be skipped. `timeOf` turns a time in the emulator's ledger into the sender's. */
function hurriedWorld() {
  const clock = new SkippingClock();
  const skippedAt = [];
  const stepMs = 2000;
  return {
    world: { clock, timing: { ...defaultTiming, leaseMs: 600_000 } },
    skip() {
      skippedAt.push(Date.now());
      clock.jump(stepMs);
    },
    timeOf: ({ at }) => at + stepMs * skippedAt.filter((skipAt) => skipAt <= at).length,
  };
}

describe.concurrent('sending through faults', () => {
  test('accepts every live token, retries late enough, and never retries a final refusal', async (context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, {
      latencyMs: 20,
      dead: 0.03,
      malformed: 0.01,
      otherProject: 0.01,
      goawayEvery: 350,
      faults: [
        { answer: 'cut', targets: makeTokens(4000).slice(2000, 2001), count: 1 },
        { answer: 'internal', probability: 0.02, firstAttempts: 1 },
        { answer: 'unavailable', probability: 0.01, firstAttempts: 1, retryAfter: 13 },
        { answer: 'html-502', count: 3 },
        { answer: 'empty-body', count: 3 },
        { answer: 'cut-off-json', count: 3 },
      ],
    });
    const tokens = makeTokens(4000);
    const { world, skip, timeOf } = hurriedWorld();
    const sender = await serviceFor(context, emulator, { threads: 2, quotaPerMinute: 120_000 }, { world });
    const id = await sender.launch(tokens);
    await until(() => tokens.every((token) => emulator.ledger.attempts(token).length > 0));
    const skipping = setInterval(skip, 200);
    const status = await sender.service.wait(id).finally(() => clearInterval(skipping));
    const results = await sender.results(id);

    expect(lost(emulator, tokens)).toEqual([]);
    expect(emulator.connections.goaways).toBeGreaterThan(5);
    expect(emulator.connections.cuts).toBe(1);
    expect(results.map(({ target }) => target)).toEqual(tokens);
    expect(status.accepted + status.dead + status.failed).toBe(4000);
    let retried = 0;
    for (const { target, outcome, maybeSent } of results) {
      const attempts = emulator.ledger.attempts(target);
      const fate = emulator.fateOf(target);
      expect(outcome).toBe(emulator.isLive(target) ? 'accepted' : /project/i.test(fate) ? 'failed' : 'dead');
      for (const [index, retry] of attempts.slice(1).entries()) {
        retried++;
        expect(timeOf(retry) - timeOf(attempts[index])).toBeGreaterThanOrEqual(10_000);
        // The only other reason for a second request is an answer that the cut swallowed.
        if (attempts[index].status < 500) expect(maybeSent).toBe(true);
      }
      if (emulator.ledger.deliveriesTo(target) > 1) expect(maybeSent).toBe(true);
    }
    expect(retried).toBeGreaterThan(60);
  });

  test('at most once, an unclear answer ends unknown and is not resent', async (context) => {
    const emulator = await emulatorFor(context, { faults: [{ answer: 'unavailable', deliver: true, targets: ['b'] }] });
    const { run } = await serviceFor(context, emulator);
    const { results } = await run(['a', 'b'], { atMostOnce: true });
    context.expect(results[1]).toMatchObject({ outcome: 'unknown', maybeSent: true, attempts: 1 });
    context.expect(emulator.ledger.requests).toBe(2);
  });

  test('500 go through late SETTINGS without one refused stream', async (context) => {
    const emulator = await emulatorFor(context, { settingsDelayMs: 300, latencyMs: 100 });
    const { run } = await serviceFor(context, emulator);
    context.expect(await run(makeTokens(500))).toMatchObject({ accepted: 500, maybeSent: 0 });
    context.expect(emulator.connections.protocolErrors).toBe(0);
  });

  test('renews short-lived and revoked access tokens, and loses nothing', async (context) => {
    const emulator = await emulatorFor(context, { requireBearer: true, tokenLifetimeSeconds: 5 });
    const tokens = makeTokens(700);
    const { run } = await serviceFor(context, emulator, { credentials: emulator.serviceAccount() });
    const running = run(tokens, { rate: 100 });
    await until(() => emulator.ledger.deliveries > 100);
    emulator.revokeAccessToken();
    context.expect(await running).toMatchObject({ accepted: 700, maybeSent: 0 });
    context.expect(emulator.ledger.count(401)).toBeGreaterThan(0);
    context.expect(emulator.ledger.deliveries).toBe(700);
  });

  test('a bad APNs key fails those rows alone, and they can be sent again', async (context) => {
    const { expect } = context;
    const tokens = makeTokens(200);
    const emulator = await emulatorFor(context, { badApnsKey: tokens.slice(0, 120) });
    const { run, service } = await serviceFor(context, emulator);
    const first = await run(tokens);
    expect(first).toMatchObject({ state: 'finished', failed: 120, accepted: 80, dead: 0 });
    expect(first.results[0].detail).toMatch(/APNs or web push key/);
    expect(await service.countDeadTokens()).toBe(0);

    emulator.update({ badApnsKey: [] });
    expect(await run({ campaign: first.id, outcomes: ['failed'] })).toMatchObject({ total: 120, accepted: 120 });
    expect(emulator.ledger.duplicates).toBe(0);
  });
});

describe.concurrent("a campaign's own fault", () => {
  test.for([
    ['invalid-payload', /refused for the message itself/],
    ['sender-id-mismatch', /other than demo-project/],
    ['invalid-token', /not FCM tokens/],
    ['not-found', /Check the project id and the endpoint/],
  ])('%s for nearly all halts it with no row spent', async ([answer, cause], context) => {
    const { expect } = context;
    const tokens = makeTokens(1100);
    const emulator = await emulatorFor(context, { latencyMs: 20, faults: [{ answer, targets: tokens.slice(2) }] });
    const { run, service } = await serviceFor(context, emulator);
    const halted = await run(tokens);
    expect(halted).toMatchObject({ state: 'halted', accepted: 2, pending: 1098, dead: 0, failed: 0 });
    expect(halted.cause).toMatch(cause);
    expect(await service.countDeadTokens()).toBe(0);
    expect(emulator.ledger.requests).toBe(50);

    emulator.update({ faults: [] });
    await service.resume(halted.id);
    expect(await service.wait(halted.id)).toMatchObject({ state: 'finished', accepted: 1100 });
    expect(emulator.ledger.duplicates).toBe(0);
  });

  test('a bad file after a good one halts it too, and forcing it on records each refusal', async (context) => {
    const { expect } = context;
    const tokens = makeTokens(1200);
    const emulator = await emulatorFor(context, { malformed: tokens.slice(600) });
    const { run, service } = await serviceFor(context, emulator, { quotaPerMinute: 60_000 });
    const halted = await run(tokens);
    expect(halted).toMatchObject({ state: 'halted', dead: 0 });
    await service.resume(halted.id, { force: true });
    expect(await service.wait(halted.id)).toMatchObject({ state: 'finished', accepted: 600, dead: 600 });
  });

  test('a list that is nearly all unregistered, or too short to judge, is no fault', async (context) => {
    const emulator = await emulatorFor(context);
    const { run } = await serviceFor(context, emulator);
    const named = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
    context.expect(await run(named('dead', 200))).toMatchObject({ state: 'finished', dead: 200 });
    context.expect(await run(named('malformed', 49))).toMatchObject({ state: 'finished', dead: 49 });
  });
});

describe.concurrent("the project's fault", () => {
  test.for(['permission-denied', 'api-disabled'])('%s halts everything and spends no row', async (answer, context) => {
    const { expect } = context;
    const emulator = await emulatorFor(context, { ledger: 'full', faults: [{ answer }] });
    const { launch, results, send, service } = await serviceFor(context, emulator);
    const id = await launch(makeTokens(300));
    await expect(service.wait(id)).rejects.toMatchObject({ code: 'halted' });
    await expect(send({ token: 'one' })).rejects.toMatchObject({ code: 'halted' });
    await service.stop();
    expect((await results(id)).filter((row) => row.outcome !== 'pending' || row.attempts > 0 || row.maybeSent)).toEqual(
      [],
    );
    const probes = emulator.ledger.log.filter(({ validateOnly }) => validateOnly).length;
    expect(probes).toBeLessThanOrEqual(1);
    expect(emulator.ledger.requests - probes).toBeLessThanOrEqual(50);
  });

  test('a deleted key halts with both likely causes', async (context) => {
    const emulator = await emulatorFor(context, { tokenFailure: 'invalid_grant' });
    const { launch, service } = await serviceFor(context, emulator, { credentials: emulator.serviceAccount() });
    const id = await launch(makeTokens(10));
    await context.expect(service.wait(id)).rejects.toThrow(/clock/);
    context.expect(await service.status(id)).toMatchObject({ pending: 10 });
    context.expect(emulator.ledger.requests).toBe(0);
  });
});
