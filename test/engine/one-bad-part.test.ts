// Trouble with one target, row, campaign or sender stays there.
import { describe, expect, test } from 'vitest';
import { hello } from '../support/harness.js';
import { engineRig, named } from './rig.js';

describe('dead targets', () => {
  test('a malformed token does not block the topic of the same name', async (context) => {
    const { service, run, submit, clock, world } = await engineRig(context, {}, { fcm: { malformed: ['news'] } });
    await service.start();
    expect(await run([{ token: 'news' }])).toMatchObject({ dead: 1 });
    const id = await submit('news', {}, { kind: 'topic' });
    await clock.advance(1000);
    expect(await service.single(id)).toMatchObject({ outcome: 'accepted' });
    expect(await run([{ topic: 'news' }], { message: { data: { a: 'b' } } })).toMatchObject({ accepted: 1 });
    world.fcm.model.update({ malformed: [] });
    expect(await run([{ token: 'news' }], { message: { data: { c: 'd' } } })).toMatchObject({ skipped: 1 });
  });

  test("a 404 for a Live Activity does not condemn the device's token", async (context) => {
    const hook = ({ message }) => (message.apns?.live_activity_token ? 'unregistered' : undefined);
    const { service, run, submit, clock } = await engineRig(context, {}, { fcm: { hook } });
    await service.start();
    const activity = { apns: { live_activity_token: 'ended', payload: { aps: { event: 'update' } } } };
    const id = await submit('phone', activity);
    await clock.advance(1000);
    expect(await service.single(id)).toMatchObject({ outcome: 'failed', reason: 'UNREGISTERED' });
    expect(await run(['phone'], { message: activity })).toMatchObject({ failed: 1, dead: 0 });
    expect(await service.countDeadTokens()).toBe(0);
    expect(await run(['phone'])).toMatchObject({ accepted: 1 });
    expect(await run(['dead-phone'], { message: { data: { live_activity_token: 'x' } } })).toMatchObject({ dead: 1 });
  });

  test.for(['fid', 'token'])('a dead installation ID in `%s` is reported, and tried again', async (kind, context) => {
    const fid = 'cAbCdEfGhIjKlMnOpQrStU';
    const { service, run, submit, events, clock, world, query } = await engineRig(
      context,
      {},
      { fcm: { dead: [fid] } },
    );
    await service.subscribeWebhook({ hook: 'hook', topic: 'dead' });
    await service.start();
    const rows = [{ [kind]: fid, user_id: 'u1' }];
    expect(await run(rows)).toMatchObject({ dead: 1 });
    expect(events.filter(({ type }) => type === 'dead')).toMatchObject([{ tokens: [{ target: fid, id: 'u1' }] }]);
    expect(await query('select body from webhook_outbox')).toEqual([{ body: expect.stringContaining(fid) }]);

    // An export of what has died since must show it again.
    await clock.advance(5000);
    const sinceMs = clock.now();
    expect(await run(rows, { message: { data: { a: 'b' } } })).toMatchObject({ dead: 1 });
    const exported = [];
    for await (const page of service.deadTokens({ sinceMs })) exported.push(...page);
    expect(exported).toMatchObject([{ target: fid }]);

    world.fcm.model.update({ dead: [] });
    const id = await submit(fid, {}, { kind });
    expect(await run(rows, { message: { data: { c: 'd' } } })).toMatchObject({ accepted: 1 });
    expect(await service.single(id)).toMatchObject({ outcome: 'accepted' });
  });
});

test.for([
  ['its spec is not JSON', "update campaigns set spec = '{' where name = 'bad'"],
  ['its template is refused', `update campaigns set spec = json_set(spec, '$.message', 7) where name = 'bad'`],
  ['a block is damaged', "update blocks set payload = '[' where targets like '%bad-0%'"],
  ['a zone is unknown here', "update blocks set payload = replace(payload, 'Europe/Paris', 'Mars/Olympus')"],
])('a campaign halts alone when %s', async ([, damage], context) => {
  const { service, launch, execute, clock, events, query } = await engineRig(context);
  const rows = named('bad', 10).map((token) => ({ token, zone: 'Europe/Paris' }));
  await launch(rows, { id: 'bad', nightHours: '22:00-06:00' });
  await launch(named('good', 100), { id: 'good' });
  await execute(damage);
  await service.start();
  await clock.advance(5000);
  expect(await service.status('good')).toMatchObject({ state: 'finished', accepted: 100 });
  expect(await service.status('bad')).toMatchObject({
    state: 'halted',
    pending: 10,
    cause: expect.stringMatching(/could not be loaded/),
  });
  expect(await query('select id from chunks where holder is not null')).toEqual([]);
  expect(events.filter(({ type }) => type === 'store-failed')).toEqual([]);
});

test('the rows that halted a campaign keep their attempts', async (context) => {
  const faults = [{ answer: 'invalid-payload' }];
  const { service, run, results, finish, world, ledger } = await engineRig(context, {}, { fcm: { faults } });
  await service.start();
  const miscounted = (rows) => rows.filter(({ target, attempts }) => attempts !== ledger.attempts(target).length);
  const halted = await run(named('token', 200));
  expect(halted).toMatchObject({ state: 'halted', pending: 200 });
  expect(miscounted(halted.results)).toEqual([]);

  world.fcm.model.update({ faults: [] });
  await service.resume(halted.id);
  expect(await finish(halted.id)).toMatchObject({ accepted: 200 });
  expect(ledger.requests).toBe(250);
  expect(miscounted(await results(halted.id))).toEqual([]);
});

test('a row that fails just before its night hours is retried in the morning, for what is left of its hour', async (context) => {
  const faults = [
    { answer: 'internal', targets: ['once'], count: 1 },
    { answer: 'internal', targets: ['always'] },
  ];
  const world = { start: '2027-03-01T21:59:55Z', fcm: { faults }, timing: { renewMs: 30_000, leaseMs: 300_000 } };
  const { service, run, ledger } = await engineRig(context, {}, world);
  await service.start();
  const { results } = await run(['once', 'always'], { nightHours: '22:00-23:00', defaultZone: 'UTC' });
  expect(results).toMatchObject([{ outcome: 'accepted', attempts: 2 }, { outcome: 'failed' }]);
  const [, ...retries] = ledger.attempts('always').map(({ at }) => new Date(at).getUTCHours());
  expect(retries.length).toBeGreaterThan(5);
  expect(new Set(retries)).toEqual(new Set([23]));
});

test('a broken invariant stops that sender as a crash would, and does not reach its host', async (context) => {
  const { service, open, launch, submit, world, clock, events, ledger } = await engineRig(context);
  const id = await launch(named('token', 2000));
  await service.start();
  await clock.advance(500);
  const waiting = expect(service.wait(id)).rejects.toThrow(/bug in pushpace.*answered once/);
  const [{ listener }] = world.fcm.transports;
  listener.answers({ ids: [0], verdicts: ['a second answer'], latenciesMs: [1] });
  const { requests } = ledger;
  await clock.advance(3000);
  await waiting;
  expect(events).toMatchObject([{ type: 'halted', reason: 'INTERNAL_ERROR' }]);
  await expect(submit('one', hello)).rejects.toMatchObject({ code: 'halted' });
  expect(ledger.requests).toBe(requests);

  const successor = await open();
  await successor.start();
  expect(await clock.run(successor.wait(id))).toMatchObject({ state: 'finished', accepted: 2000 });
});
