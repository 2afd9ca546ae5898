import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'vitest';
import { actingAs } from '../../src/client/acting-as.js';
import { makeTokens } from '../../src/emulator/index.js';
import { createSender } from '../../src/library/index.js';
import { hours, jobsFor, people } from '../service/rig.js';
import { runCli } from '../support/cli.js';
import { hello, serviceFor, tempFolder } from '../support/harness.js';
import { callerOf, serverFor } from './support.js';

const tokens = makeTokens(40);
const titled = (title) => ({ notification: { title } });

/** Ann and Bob have keys that were made on the store, so they are two people. Over five recipients need approval. */
async function teamFor(context, options = {}) {
  const rig = await serverFor(context, { settings: { approveAbove: 5 }, ...options });
  const [service] = rig.server.services;
  async function person(name, scope) {
    const { key } = await service.addKey(name, { scope });
    const call = Object.assign(callerOf(rig.server.url, key), { key });
    await context.expect.poll(async () => (await call('GET', '/api/whoami')).status).toBe(200);
    return call;
  }
  const [ann, bob] = await Promise.all([person('ann', 'admin'), person('bob', 'campaigns')]);
  let probes = 0;
  return {
    ...rig,
    ...{ service, ann, bob },
    launch: async (by, id, more = {}) =>
      (await by('POST', '/api/campaigns', { id, message: hello, to: { rows: tokens.slice(0, 6) }, ...more })).json
        .status,
    async approve(by, id) {
      const { planId } = (await by('GET', `/api/campaigns/${id}/approval`)).json;
      return by('POST', `/api/campaigns/${id}/approve`, { planId });
    },
    /** How many requests FCM has had, once a later campaign has overtaken whatever was free to go. */
    async sent() {
      await rig.run({ id: `probe-${++probes}`, message: hello, to: { rows: [tokens.at(-1)] } });
      return rig.emulator.ledger.requests - probes;
    },
  };
}

describe.concurrent('approval', () => {
  test('holds a large campaign until a second person approves its plan, and sends what that showed', async (context) => {
    const { expect } = context;
    const { ann, bob, launch, approve, sent, service, emulator } = await teamFor(context);
    const rows = tokens.slice(0, 7).map((token, index) => ({ token, name: `N${index}`, age: index }));
    await ann('PUT', '/api/audiences/fans', { from: { rows } });
    const request = { message: titled('Hi {{ name }}'), to: { saved: 'fans' }, where: ['age>=1'] };
    expect((await ann('POST', '/api/plans', request)).json.needsApproval).toBe(true);
    expect(await launch(ann, 'sale', request)).toMatchObject({
      state: 'awaiting-approval',
      approval: { askedBy: [{ name: 'ann' }] },
    });

    const { json: plan, text } = await bob('GET', '/api/campaigns/sale/approval');
    expect(plan).toMatchObject({ message: request.message, status: { pending: 6 }, options: { where: ['age>=1'] } });
    expect(plan.samples.map(({ message }) => message)).toEqual(['Hi N1', 'Hi N2', 'Hi N3'].map(titled));
    expect(text).not.toContain(tokens[1]);
    expect((await bob('POST', '/api/campaigns/sale/approve', { planId: 'unread' })).status).toBe(409);
    await ann('PUT', '/api/audiences/fans', { from: { rows: tokens.map((token) => ({ token, name: 'X', age: 9 })) } });
    expect(await sent()).toBe(0);

    expect((await approve(bob, 'sale')).status).toBe(200);
    expect(await service.wait('sale')).toMatchObject({ state: 'finished', accepted: 6 });
    expect(tokens.slice(0, 9).map((token) => emulator.ledger.deliveriesTo(token))).toEqual([0, 1, 1, 1, 1, 1, 1, 0, 0]);
    expect(await service.audit({ action: 'approve' })).toMatchObject([
      { actor: 'bob', subject: 'sale', details: { askedBy: ['ann'] } },
    ]);
  });

  test('is needed above the limit and for a topic, and not for a dry run or on the store itself', async (context) => {
    const { expect } = context;
    const { ann, launch, emulator, folder } = await teamFor(context);
    // An opt-out can be taken back after the launch, so those rows count.
    await ann('POST', '/api/suppressions', { who: tokens.slice(10, 13) });
    const cases = [
      ['opted-out', { to: { rows: tokens.slice(10, 16) } }, true],
      ['five', { to: { rows: [...tokens.slice(0, 5), tokens[0]] } }, false],
      ['dry', { dryRun: true }, false],
      ['topic', { message: { ...hello, topic: 'news' }, to: undefined }, true],
      ['whole', { message: undefined, to: { rows: [{ ...hello, condition: "'a' in topics" }] } }, true],
    ];
    for (const [id, more, waits] of cases) {
      const plan = (await ann('POST', '/api/plans', { id, message: hello, to: { rows: tokens.slice(0, 6) }, ...more }))
        .json;
      const { state } = await launch(ann, id, more);
      expect([id, plan.needsApproval ?? false, state === 'awaiting-approval']).toEqual([id, waits, waits]);
    }
    const { service } = await serviceFor(
      context,
      emulator,
      { store: join(folder, 'store.db'), approveAbove: 5 },
      { start: false },
    );
    const { draft } = await service.prepare({ id: 'direct', message: hello, to: { rows: tokens } });
    expect((await service.launch(draft)).status.state).not.toBe('awaiting-approval');
  });

  test('is not got round by resuming, running again or resending', async (context) => {
    const { expect } = context;
    const { ann, launch, sent, service } = await teamFor(context);
    await launch(ann, 'sale');
    for (const step of ['resume', 'resume?force=true', 'pause?interrupted=true', 'resume', 'pause', 'resume'])
      expect((await ann('POST', `/api/campaigns/sale/${step}`)).status, step).toBe(
        step.startsWith('pause') ? 200 : 409,
      );
    await expect(service.resume('sale')).rejects.toThrow('`approve`');
    expect((await launch(ann, 'sale')).state).toBe('awaiting-approval');
    expect(await launch(ann, undefined)).toBeUndefined();
    expect((await launch(ann, undefined, { again: true })).state).toBe('awaiting-approval');
    expect((await ann('PATCH', '/api/settings', { approveAbove: 100 })).status).toBe(400);

    expect((await ann('POST', '/api/campaigns/sale/cancel')).json).toMatchObject({ state: 'cancelled', cancelled: 6 });
    const dry = await launch(ann, 'dry', { dryRun: true });
    await service.wait(dry.id);
    for (const to of [
      { campaign: 'sale', outcomes: ['cancelled'] },
      { campaign: dry.id, outcomes: ['accepted'] },
    ])
      expect((await launch(ann, `after-${to.outcomes}`, { to, dryRun: false })).state).toBe('awaiting-approval');
    expect(await sent()).toBe(dry.total);
  });

  test('takes two people, and a key that was made through a server counts as its maker', async (context) => {
    const { expect } = context;
    // With a thread, the caller has to cross it.
    const { ann, bob, launch, approve, server } = await teamFor(context, { settings: { approveAbove: 5, threads: 1 } });
    const keyBy = async (maker, name) =>
      callerOf(server.url, (await maker('POST', '/api/keys', { name, scope: 'admin' })).json.key);
    const [child, sibling] = [await keyBy(ann, 'child'), await keyBy(ann, 'sibling')];
    const grandchild = await keyBy(child, 'grandchild');
    await launch(child, 'sale');
    // A name that is used again brings none of its former standing.
    await ann('DELETE', '/api/keys/child');
    for (const same of [ann, sibling, grandchild, await keyBy(grandchild, 'child')])
      expect((await approve(same, 'sale')).json.error.message).toContain('needs a second person');
    expect((await approve(bob, 'sale')).status).toBe(200);
  });

  test('an amendment needs its own, stops the old message meanwhile, and outdates a plan that was read', async (context) => {
    const { expect } = context;
    const { ann, bob, call, launch, approve, sent, service, emulator } = await teamFor(context, {
      fcm: { ledger: 'full' },
    });
    const arrived = () => emulator.ledger.log.map(({ message }) => message.notification.title);
    const amend = async (by, title, more) =>
      (await by('POST', '/api/campaigns/sale/amend', { message: titled(title), ...more })).json;
    await launch(ann, 'sale', { message: titled('first'), to: { rows: tokens.slice(0, 30) }, rate: 0.01 });
    const { planId } = (await bob('GET', '/api/campaigns/sale/approval')).json;
    await amend(call, 'second');
    expect((await bob('POST', '/api/campaigns/sale/approve', { planId })).status).toBe(409);
    for (const asker of [ann, call]) expect((await approve(asker, 'sale')).status).toBe(409);
    await approve(bob, 'sale');
    await expect.poll(arrived).toContain('second');

    const { status, correction } = await amend(ann, 'third', { replaceSent: true });
    expect([status.state, correction.state]).toEqual(['awaiting-approval', 'awaiting-approval']);
    for (const { id } of [status, correction]) await ann('PATCH', `/api/campaigns/${id}`, { rate: null });
    await sent();
    expect(arrived()).not.toContain('third');
    expect((await bob('GET', '/api/campaigns/sale/approval')).json.earlierMessage).toEqual(titled('second'));

    for (const { id } of [status, correction]) expect((await approve(ann, id)).status).toBe(409);

    // An approval lifts no pause.
    await ann('POST', '/api/campaigns/sale/pause');
    for (const { id } of [status, correction]) expect((await approve(bob, id)).json.state).toBe('paused');
    await ann('POST', '/api/campaigns/sale/resume');
    for (const { id } of [status, correction]) await service.wait(id);
    expect(arrived()).not.toContain('first');
    expect(arrived().filter((title) => title === 'third')).toHaveLength(30);
  });

  test('a plan says when its start has passed, and one that was read before that is refused', async (context) => {
    const { expect } = context;
    const { service, run, world, wait, sendFor, ledger } = await jobsFor(
      context,
      join(tempFolder(context), 'store.db'),
      { approveAbove: 5 },
    );
    await service.enforceApprovals();
    await run(people(6), { id: 'sale', at: new Date(world.clock.now() + hours(1)) });
    const early = await service.approvalPlan('sale');
    await wait(hours(30));
    await sendFor(60_000);
    const late = await service.approvalPlan('sale');
    expect([early.warnings, late.warnings, ledger.requests]).toEqual([
      [],
      [expect.stringContaining('start has passed')],
      0,
    ]);
    const bob = actingAs(service, { name: 'bob', owner: 'bob' });
    await expect(bob.approve('sale', early.planId)).rejects.toThrow('Read its plan again');
    await bob.approve('sale', late.planId);
    await sendFor(60_000);
    expect(ledger.requests).toBe(6);
  });

  test('a campaign supersedes nothing by its replace key before it is approved, or if it never is', async (context) => {
    const { expect } = context;
    const { service, run, sendFor } = await jobsFor(context, join(tempFolder(context), 'store.db'), {
      approveAbove: 5,
    });
    await service.enforceApprovals();
    const bob = actingAs(service, { name: 'bob', owner: 'bob' });
    const fates = {
      waiting: () => {},
      refused: (id) => bob.cancel(id),
      approved: async (id) => bob.approve(id, (await bob.approvalPlan(id)).planId),
    };
    for (const [name, decide] of Object.entries(fates)) {
      await run(people(3, name), { id: `before-${name}`, replaceKey: name });
      await run(people(6, name), { id: name, replaceKey: name });
      await decide(name);
    }
    await sendFor(120_000);
    const reached = Object.keys(fates).map(async (name) => (await service.status(`before-${name}`)).accepted);
    expect(await Promise.all(reached)).toEqual([3, 3, 0]);
  });

  test('works from the CLI and the library', async (context) => {
    const { expect } = context;
    const { ann, bob, server, folder, service } = await teamFor(context);
    const cli = ({ key }, ...args) =>
      runCli(context, [...args, '--server', server.url], { env: { PUSHPACE_API_KEY: key } });
    const [message, audience] = [join(folder, 'message.json'), join(folder, 'fans.csv')];
    writeFileSync(message, JSON.stringify(titled('From a file')));
    writeFileSync(audience, tokens.slice(0, 6).join('\n'));
    const sending = await cli(bob, 'send', message, '--to', audience, '--id', 'sale');
    expect(sending).toMatchObject({ code: 3, stderr: expect.stringContaining('pushpace approve sale') });
    const reading = await cli(ann, 'approve', 'sale');
    expect(reading).toMatchObject({ code: 2, stdout: expect.stringContaining('From a file') });
    expect((await cli(ann, 'approve', 'sale', '--plan-id', /--plan-id (\w+)/.exec(reading.stderr)[1])).code).toBe(0);
    expect((await service.wait('sale')).accepted).toBe(6);

    const [annSender, bobSender] = await Promise.all(
      [ann, bob].map(({ key }) => createSender({ server: server.url, apiKey: key })),
    );
    context.onTestFinished(() => Promise.all([annSender.close(), bobSender.close()]));
    const done = (await bobSender.campaign({ id: 'other', message: hello, to: tokens.slice(0, 6) })).done();
    const campaign = await annSender.getCampaign('other');
    await campaign.approve((await campaign.approvalPlan()).planId);
    expect((await done).accepted).toBe(6);
  });
});
