import { expect, test } from 'vitest';
import { engineRig } from '../../engine/rig.js';

const saying = (title) => ({ notification: { title } });

/** Sends a typo. `correct` then mends it, and resolves with the correction's results and the tokens that got it. */
async function sentTypo(context, request, faults = []) {
  const { world, service, run, finish, results } = await engineRig(context, {}, { fcm: { faults } });
  const mended = [];
  world.fcm.watchers.push((body) => {
    const { token, notification } = JSON.parse(body).message;
    if (notification?.title === 'Fixed') mended.push(token);
  });
  await service.start();
  const rows = ['ana', 'ben', 'cy'].map((name) => ({ token: `tok-${name}`, user_id: name }));
  const typo = await run(rows, { id: 'sale', message: saying('Typo'), ...request });
  async function correct() {
    const { correction } = await service.amend('sale', saying('Fixed'), { replaceSent: true });
    await finish(correction.id);
    return { mended, results: await results(correction.id) };
  }
  return { service, typo, correct };
}

test.for([
  ['unknown', { atMostOnce: true }],
  ['expired', { expires: '9s' }],
])('a correction reaches a row that ended as %s and may have been sent', async ([outcome, request], context) => {
  const { typo, correct } = await sentTypo(context, request, [
    { answer: 'unavailable', deliver: true, targets: ['tok-ben'], count: 1 },
    { answer: 'invalid-payload', targets: ['tok-cy'], count: 1 },
  ]);
  expect(typo.results).toMatchObject([{ outcome: 'accepted' }, { outcome, maybeSent: true }, { outcome: 'failed' }]);
  expect((await correct()).mended).toEqual(['tok-ana', 'tok-ben']);
});

test("a correction spares those who have since opted out of its campaign's category, and no others", async (context) => {
  const { service, correct } = await sentTypo(context, { category: 'offers' });
  await service.suppress(['ana'], { category: 'offers' });
  await service.suppress(['ben'], { category: 'news' });
  const { mended, results } = await correct();
  expect(mended).toEqual(['tok-ben', 'tok-cy']);
  expect(results[0]).toMatchObject({ target: 'tok-ana', outcome: 'skipped', reason: 'suppressed' });
});
