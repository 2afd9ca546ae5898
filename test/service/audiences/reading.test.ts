// Who is in an audience, and what the plan says of how it was read.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hello, tempFolder } from '../../support/harness.js';
import { hours, jobsFor, people, silent } from '../rig.js';

async function rig(context, settings = {}) {
  const folder = tempFolder(context);
  const jobs = await jobsFor(context, join(folder, 's.db'), settings);
  function file(name, text) {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  }
  return { ...jobs, file, reached: () => jobs.ledger.log.filter((one) => one.delivered).map((one) => one.target) };
}

const users = [
  { user_id: 11, token: 'ada', name: 'Ada', lang: 'de_AT', where: 'Europe/Vienna', plan: 'pro' },
  { user_id: 12, token: 'bo', name: 'Bo', lang: 'ko', where: 'Asia/Seoul', plan: 'pro' },
  { user_id: 12, token: 'bo-tablet', name: 'Bo', where: 'Asia/Seoul', plan: 'pro' },
  { user_id: 13, token: 'cy', name: 'Cy', lang: 'de', where: 'Europe/Berlin', plan: 'free' },
];
const greeting = {
  notification: { title: 'Hi {{ name }}' },
  locales: { de: { notification: { title: 'Hallo {{ name }}' } }, fr: { notification: { title: 'Salut' } } },
};

describe('a plan', () => {
  const locales = {
    matched: [
      { locale: 'de', count: 1 },
      { locale: 'fr', count: 0 },
    ],
    fallbackRows: 2,
    unmatched: [
      { locale: 'ko', count: 1 },
      { locale: '', count: 1 },
    ],
  };

  test.for(['rows', 'a saved audience'])('shows how it read %s', async (source, context) => {
    const { service } = await rig(context);
    await service.addAudience('all', { rows: users });
    const to = source === 'rows' ? { rows: users } : { saved: 'all' };
    const options = { atLocal: '12:00', zoneColumn: 'where', where: ['plan=pro'] };
    const plan = await service.plan({ message: greeting, to, ...options });
    expect(plan.columns).toEqual({
      all: ['user_id', 'token', 'name', 'lang', 'where', 'plan'],
      target: ['token'],
      id: ['user_id'],
      locale: ['lang'],
      zone: ['where'],
      priority: [],
      message: ['name'],
      filter: ['plan'],
    });
    expect(plan.locales).toEqual(locales);
    expect(plan.sampleRow).toEqual({ at: 'rows:1', values: { name: 'Ada' }, locale: 'de_AT' });
    expect(plan.skipped.filtered.words).toBe('not matching the filter');
    expect(plan.zones.starts).toEqual([
      { zone: 'Europe/Vienna', count: 1, startMs: Date.parse('2027-03-01T11:00Z'), localStart: '2027-03-01T12:00' },
      { zone: 'Asia/Seoul', count: 2, startMs: Date.parse('2027-03-02T03:00Z'), localStart: '2027-03-02T12:00' },
    ]);
  });

  test('shows the same of a saved audience that is used without being read', async (context) => {
    const { service, prepare } = await rig(context);
    await service.addAudience('all', { rows: users.slice(0, 3) });
    const { plan } = await prepare({ saved: 'all' }, { message: greeting });
    expect(plan).toMatchObject({ locales, columns: { locale: ['lang'], zone: [] }, sampleRow: { locale: 'de_AT' } });
    expect(plan.sampleRow.values).toEqual({ name: 'Ada' });
  });

  test('says what a repeat would really send, and leaves the campaign as it is', async (context) => {
    const { service, run, sendFor, ledger } = await rig(context);
    const list = people(200);
    const plan = () => service.plan({ message: hello, to: { rows: [...list, 'late'] } });
    expect(await plan()).toMatchObject({ toSend: 201 });
    const { id } = (await run(list, { rate: 20 })).status;
    await sendFor(3000);
    await service.pause(id, { interrupted: true });
    expect(await plan()).toMatchObject({
      toSend: 200 - ledger.deliveries,
      repeat: { campaign: id, action: 'resume', words: expect.stringContaining('1 new or changed row will not') },
    });
    await service.pause(id);
    expect(await plan()).toMatchObject({ toSend: 0, repeat: { action: 'refuse', reason: 'same-message' } });
    await service.cancel(id);
    expect(await plan()).toMatchObject({
      toSend: 0,
      repeat: { action: 'refuse', words: expect.stringMatching('again') },
    });
  });
});

test('a saved audience shrinks by over half only with `force`', async (context) => {
  const { service } = await rig(context);
  const save = (count, options = {}) => service.addAudience('all', { rows: people(count) }, options);
  await save(100);
  await expect(save(49)).rejects.toMatchObject({ code: 'conflict', option: 'force' });
  expect(await service.audiences()).toMatchObject([{ sendable: 100 }]);
  expect((await save(50)).sendable).toBe(50);
  expect((await save(3, { force: true })).sendable).toBe(3);
});

describe('an exclusion list of user ids', () => {
  test.for([
    ['a bare list', '12\n99\n'],
    ['one column', 'user_id\n12\n'],
    ['one column of another name', 'member\n12\n'],
    ['a table with a key of its own', 'id,user_id,reason\n11,12,asked\n'],
    ['numbers that pandas wrote', 'User ID,reason\n12.0,asked\n'],
    ['a JSON list', '[12]'],
    ['JSON records', '{"userId":12,"at":"2027-01-01"}\n'],
  ])('leaves out each device of theirs, as %s', async ([, text], context) => {
    const { run, file, sendFor, reached } = await rig(context);
    await run(users, { exclude: [file('stop', text)] });
    await sendFor(5000);
    expect(reached().sort()).toEqual(['ada', 'cy']);
  });

  test('matches addresses in any case, once their column is named', async (context) => {
    const { prepare, file } = await rig(context);
    const rows = users.map((user) => ({ ...user, email: `${user.token}@example.com` }));
    const exclude = [file('stop', 'email\nAda@Example.com\n')];
    await expect(prepare(rows, { exclude })).rejects.toThrow('`idColumn: email`');
    expect((await prepare(rows, { exclude, idColumn: 'email' })).plan.sendable).toBe(3);
  });

  test.for([
    ['rows without ids', people(3), '12\n', /exclude nobody.*`idColumn: NAME`/],
    ['ids of another kind', users, 'ada@example.com\n', /exclude nobody/],
    ['ids that a spreadsheet rounded', users, 'user_id\n12\n1.23457E+17\n', /stop:3.*1\.23457E\+17/],
    ['two columns of ids', users.map((user, uid) => ({ uid, ...user })), '1\n', /"uid", "user_id".*`idColumn/],
  ])('is refused for %s', async ([, rows, text, error], context) => {
    const { prepare, file } = await rig(context);
    await expect(prepare(rows, { exclude: [file('stop', text)] })).rejects.toThrow(error);
  });

  test('that only happens to match nobody gets a warning', async (context) => {
    const { prepare, file } = await rig(context);
    const { plan } = await prepare(users, { exclude: [file('stop', '99\n')] });
    expect(plan.warnings).toEqual([expect.stringContaining('match nobody')]);
  });
});

describe('a results file', () => {
  const results = [
    { target: 'ada', kind: 'token', outcome: 'failed', reason: 'filtered' },
    ...['excluded', 'filtered', 'suppressed'].map((reason) => ({
      target: reason,
      kind: 'token',
      outcome: 'skipped',
      reason,
    })),
    { target: 'suppressed', kind: 'token', outcome: 'skipped', reason: 'duplicate' },
    { target: 'bo', kind: 'token', outcome: 'skipped', reason: 'missing-value' },
  ];
  const csv = ['target,kind,outcome,reason', ...results.map((row) => Object.values(row).join())].join('\n');

  test.for([csv, JSON.stringify(results)])(
    'does not send to rows that were left out on purpose (%#)',
    async (text, context) => {
      const { run, prepare, file, sendFor, reached, service } = await rig(context);
      const files = [file('results', text)];
      await run({ files });
      await sendFor(5000);
      expect(reached().sort()).toEqual(['ada', 'bo']);
      expect((await prepare(['filtered', 'other'], { exclude: files })).plan.sendable).toBe(1);
      await service.addAudience('kept', { files });
      expect((await service.plan({ message: silent, to: { saved: 'kept' } })).sendable).toBe(2);
    },
  );
});

test('a file of whole messages is warned of a misspelt field, once', async (context) => {
  const { prepare, file } = await rig(context);
  const lines = people(3).map((token) => JSON.stringify({ token, ...hello, andriod: { ttl: '5s' } }));
  const { plan } = await prepare({ files: [file('whole.ndjson', lines.join('\n'))] }, { message: undefined });
  expect(plan.warnings).toEqual([expect.stringContaining('"android"')]);
});

describe('a resend', () => {
  test('is held to the opt-outs as its file would be, and so is a correction', async (context) => {
    const { prepare, service, sendFor } = await rig(context);
    const { plan, draft } = await prepare([{ uid: 1, user_id: 2, token: 'a' }]);
    expect(plan.warnings).toEqual([expect.stringMatching(/opt-out.*`idColumn: NAME`/)]);
    const { id } = (await service.launch(draft)).status;
    await sendFor(10_000);
    await service.suppress(['2']);
    const refusal = /opt-outs by user id cannot be checked.*`idColumn: none`/;
    await expect(prepare({ campaign: id, outcomes: ['accepted'] }, { message: silent })).rejects.toThrow(refusal);
    await expect(service.amend(id, { notification: { title: 'New' } }, { replaceSent: true })).rejects.toThrow(refusal);
    const byTargets = { replaceSent: true, idColumn: 'none' };
    expect((await service.amend(id, { notification: { title: 'New' } }, byTargets)).correction.total).toBe(1);
  });

  test('says why its translations have no locales to go by', async (context) => {
    const { run, prepare, service } = await rig(context);
    const { id } = (await run([{ token: 'a', locale: 'pt' }])).status;
    await service.cancel(id);
    const message = { ...hello, locales: { pt: { notification: { title: 'Olá' } } } };
    const { plan } = await prepare({ campaign: id, outcomes: ['cancelled'] }, { message });
    expect(plan.warnings).toEqual([expect.stringMatching(/default text.*kept only the columns that it used/)]);
  });

  // The world starts at 10:02 UTC, which is 05:02 in New York and 19:02 in Tokyo.
  test.for([
    [{}, 0],
    [{ nightHours: '23:00-07:00' }, 0],
    [{ defaultZone: 'Europe/London' }, 1],
    [{ nightHours: '00:00-00:00' }, 1],
  ])('keeps the night hours and the default zone, unless it is given others: %o', async ([request, woken], context) => {
    const { run, service, sendFor, ledger } = await rig(context);
    const rows = [...people(3).map((token) => ({ token, zone: 'Asia/Tokyo' })), { token: 'asleep', zone: '' }];
    const { id } = (await run(rows, { nightHours: '22:00-08:00', defaultZone: 'America/New_York' })).status;
    await service.cancel(id);
    await run({ campaign: id, outcomes: ['cancelled'] }, request);
    await sendFor(20_000);
    expect([ledger.deliveriesTo('tok-0'), ledger.deliveriesTo('asleep')]).toEqual([1, woken]);
  });

  /** A campaign whose requests were all delivered, with no answer, until it expired. */
  async function afterOutage(context, request = {}, settings = {}) {
    const jobs = await rig(context, settings);
    jobs.world.fcm.model.update({ faults: [{ answer: 'hang', deliver: true }] });
    const { id } = (await jobs.run(people(3), { expires: '5s', ...request })).status;
    await jobs.sendFor(40_000);
    expect(await jobs.service.status(id)).toMatchObject({ state: 'finished', maybeSent: 3 });
    return { ...jobs, to: { campaign: id, outcomes: ['failed', 'expired', 'unknown'] } };
  }

  test('takes rows that may have been sent, and replaces what they show, however often it is resent', async (context) => {
    const { run, sendFor, world, ledger, to } = await afterOutage(context);
    const second = (await run(to, { expires: '5s' })).status.id;
    await sendFor(40_000);
    world.fcm.model.update({ faults: [] });
    await run({ ...to, campaign: second });
    await sendFor(5000);
    const tags = ledger.log.map(({ message }) => message.android.notification.tag);
    expect([tags.length, new Set(tags).size]).toEqual([9, 1]);
  });

  test.for([
    ['a data message', { message: silent }, { message: silent }, {}],
    ['another message', {}, { message: { notification: { title: 'Other' } } }, {}],
    ['an at-most-once campaign', { atMostOnce: true }, {}, {}],
    ['no replace keys', {}, {}, { replaceKeys: false }],
  ])('leaves them out with %s', async ([, first, second, settings], context) => {
    const { prepare, to } = await afterOutage(context, first, settings);
    const { plan } = await prepare(to, second);
    expect([plan.sendable, plan.warnings]).toEqual([0, [expect.stringMatching(/^3 rows.*includeMaybeSent/)]]);
  });

  test('has the columns that chose and timed its rows', async (context) => {
    const { run, prepare, sendFor, wait } = await rig(context);
    const options = { nightHours: '03:00-03:01', zoneColumn: 'where', where: ['plan=pro'] };
    const { id } = (await run(users, options)).status;
    await sendFor(5000);
    const { plan } = await prepare({ campaign: id, outcomes: ['accepted'] }, options);
    expect(plan.zones.starts.map(({ zone, count }) => `${zone} ${count}`).sort()).toEqual([
      'Asia/Seoul 2',
      'Europe/Vienna 1',
    ]);

    await wait(hours(13));
    const second = (await run(users.map(({ token, where }) => ({ token, timezone: where })))).status;
    await sendFor(5000);
    const local = await prepare({ campaign: second.id, outcomes: ['accepted'] }, { atLocal: '09:00' });
    expect(local.plan).toMatchObject({ zones: { count: 3, unknownRows: 0 }, columns: { zone: ['timezone'] } });
  });
});
