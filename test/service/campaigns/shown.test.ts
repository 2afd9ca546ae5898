// What the service tells a page or a person before and after a launch.
import { expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { emulatorFor, hello, serviceFor } from '../../support/harness.js';

const hourMs = 3_600_000;

async function open(context) {
  const { service } = await serviceFor(context, await emulatorFor(context));
  const prepare = (request) => service.prepare({ message: hello, ...request });
  return { service, prepare, launch: async (request) => service.launch((await prepare(request)).draft) };
}

test('a draft is not launched once its saved audience has been replaced or removed', async (context) => {
  const { service, prepare } = await open(context);
  const rows = makeTokens(4).map((token, age) => ({ token, age }));
  await service.addAudience('fans', { rows });
  const whole = await prepare({ to: { saved: 'fans' } });
  const filtered = await prepare({ to: { saved: 'fans' }, where: ['age<2'] });
  await service.addAudience('fans', { rows: rows.slice(1) });
  const later = await prepare({ to: { saved: 'fans' } });
  for (const { draft } of [whole, filtered])
    await expect(service.launch(draft)).rejects.toMatchObject({ code: 'conflict', reason: 'plan-outdated' });
  await service.removeAudience('fans');
  await expect(service.launch(later.draft)).rejects.toThrow('the audience "fans" has been removed');
  expect(await service.campaigns()).toEqual([]);
});

test('a draft knows the unfinished campaigns that give its devices the same message', async (context) => {
  const { service, prepare, launch } = await open(context);
  const tokens = makeTokens(6);
  const at = new Date(Date.now() + 48 * hourMs);
  const standing = async (request) => service.standingBeside((await prepare(request)).draft);
  await launch({ id: 'first', to: { rows: tokens.slice(0, 4) }, at });
  const to = { rows: tokens.slice(2) };
  expect(await standing({ to })).toEqual([{ campaign: 'first', startsAtMs: at.getTime(), devices: 2 }]);
  for (const other of [{ again: true }, { excludeCampaigns: ['first'] }, { message: { data: { a: 'b' } } }])
    expect(await standing({ to, ...other })).toEqual([]);
  await service.cancel('first');
  expect(await standing({ to })).toEqual([]);
});

test('a lookup says why each message is pending', async (context) => {
  const { service, launch } = await open(context);
  const [token] = makeTokens(1);
  const to = { rows: [{ token, user_id: 'ada' }] };
  const at = new Date(Date.now() + hourMs);
  await launch({ id: 'later', to, at });
  await launch({ id: 'paused', to, at });
  await service.pause('paused');
  const clock = (hours) => new Date(Date.now() + hours * hourMs).toISOString().slice(11, 16);
  await launch({ id: 'night', to, nightHours: `${clock(-1)}-${clock(2)}`, defaultZone: 'UTC' });
  const { messages } = await service.lookup('ada');
  expect(Object.fromEntries(messages.map(({ campaign, waiting }) => [campaign, waiting]))).toMatchObject({
    later: { kind: 'scheduled', untilMs: at.getTime() },
    paused: { kind: 'stopped', why: 'Its campaign is paused.' },
    night: { kind: 'night' },
  });
  const pages = [];
  for await (const page of service.results('later', { target: 'ada' })) pages.push(...page);
  expect(pages).toMatchObject([{ target: token, waiting: { kind: 'scheduled' } }]);
});
