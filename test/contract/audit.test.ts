import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { actingAs } from '../../src/client/acting-as.js';
import { operations } from '../../src/contract/index.js';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { jobsFor, minutes, people } from '../service/rig.js';
import { tempFolder } from '../support/harness.js';
import { Sqlite } from '../support/sqlite.js';

/** Loading an audience writes these before there is any change to record. */
const scratchTables = ['audiences', 'blocks', 'lookup_index', 'sqlite_sequence'];
/** So does counting for a new cap, in the document that has the caps. */
const isScratchRow = ({ name }) => name === 'frequencyCaps';

/** For each operation that changes anything, what gives the arguments of one call. They run in this order. */
const calls = {
  addAudience: () => ['fans', { rows: people(3) }],
  removeAudience: () => ['fans'],
  launch: async ({ prepare }) => [(await prepare(people(3, 'secret-token'), { id: 'sale' })).draft],
  setRate: () => ['sale', 5],
  amend: () => ['sale', { data: { code: 'secret-token' } }],
  approve: async ({ service }) => ['sale', (await service.approvalPlan('sale')).planId],
  suppress: () => [['secret-token']],
  unsuppress: () => [['secret-token']],
  setCap: () => [{ category: 'offers', max: 1, per: '24h' }],
  removeCaps: () => [{ category: 'offers' }],
  pause: () => ['sale'],
  resume: () => ['sale'],
  cancel: () => ['sale'],
  deleteCampaign: () => ['sale'],
  clearDeadTokens: () => [['dead-secret-token']],
  erase: () => [['secret-token']],
  setControls: () => [{ quotaPerMinute: 1000 }],
  startRollout: () => [makePlan({ targetRps: 10, quotaPerMinute: 1000 })],
  steerRollout: () => ['abort'],
  clearRollout: () => [],
  addKey: () => ['cron'],
  revokeKey: () => ['cron'],
};

test('every operation that is declared to change anything does so only together with its audit entry', async (context) => {
  const changing = Object.keys(operations).filter((name) => operations[name].changes);
  expect(Object.keys(calls).sort()).toEqual(changing.sort());
  const store = join(tempFolder(context), 'store.db');
  const jobs = await jobsFor(context, store, { approveAbove: 2 });
  const { service } = jobs;
  await service.enforceApprovals();
  await jobs.run(['dead-secret-token'], { id: 'earlier' });
  await jobs.sendFor(minutes(1));
  const file = new Sqlite(store);
  context.onTestFinished(() => file.close());
  const tables = file.prepare("select name from sqlite_master where type = 'table'").all();
  const contents = async () => [
    await service.audiences(),
    await service.caps(),
    ...tables
      .filter(({ name }) => !scratchTables.includes(name))
      .map(({ name }) => file.prepare(`select * from ${name}`).all())
      .map((rows) => rows.filter((row) => !isScratchRow(row))),
  ];

  const secrets = ['secret-token'];
  for (const [name, argumentsFor] of Object.entries(calls)) {
    const call = async () => actingAs(service, { name: 'on-call', owner: name })[name](...(await argumentsFor(jobs)));
    const before = await contents();
    file.exec("create trigger no_audit before insert on audit begin select raise(abort, 'refused'); end");
    await expect(call(), name).rejects.toMatchObject({ code: 'store-failed' });
    file.exec('drop trigger no_audit');
    expect(await contents(), name).toEqual(before);

    const earlier = await service.audit();
    const reply = await call();
    if (name === 'addKey') secrets.push(reply.key);
    const at = new Date(jobs.world.clock.now()).toISOString();
    expect(await service.audit(), name).toMatchObject([{ action: name, actor: 'on-call', at }, ...earlier]);
  }
  const log = JSON.stringify(await service.audit());
  for (const secret of secrets) expect(log).not.toContain(secret);
});

test('the log names the system user, leaves out what changed nothing, and can be filtered and paged', async (context) => {
  const { service, run } = await jobsFor(context);
  await run(people(3), { id: 'a' });
  await service.cancel('a');
  await service.pause('a');
  await run(people(3), { id: 'a' });
  await service.setControls({ paused: true, quotaPerMinute: null });
  const [controls, cancel, ...rest] = await service.audit();
  expect(controls.details).toEqual({ paused: true });
  expect(cancel).toMatchObject({ action: 'cancel', subject: 'a', actor: `${userInfo().username}@${hostname()}` });
  expect(rest).toMatchObject([{ action: 'launch', details: { total: 3 } }]);
  await expect(service.audit({ action: 'cancle' })).rejects.toThrow(/launch.*cancel/);
  expect(await service.audit({ subject: 'a', before: cancel.id })).toEqual(rest);
  expect(await service.audit({ limit: 1 })).toEqual([controls]);
});
