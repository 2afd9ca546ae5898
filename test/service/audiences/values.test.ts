// What the values in rows do to a campaign, judged by what reaches FCM.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { emulatorFor, hello, serviceFor, tempFolder } from '../../support/harness.js';
import { hours, jobsFor, minutes } from '../rig.js';

test('topics that get different notifications get different tags, which a correction keeps', async (context) => {
  const emulator = await emulatorFor(context, { ledger: 'full' });
  const { service, run } = await serviceFor(context, emulator);
  const rows = ['arsenal', 'chelsea'].map((topic) => ({ topic, team: topic }));
  const lastTags = () =>
    Object.fromEntries(
      emulator.ledger.log.slice(-2).map(({ message: { topic, android, apns, webpush } }) => {
        expect([apns.headers['apns-collapse-id'], webpush.notification.tag]).toEqual(
          Array(2).fill(android.notification.tag),
        );
        return [topic, android.notification.tag];
      }),
    );

  await run(rows, { id: 'goal', message: { notification: { title: '{{ team }} scored' } } });
  const tags = lastTags();
  expect(tags.arsenal).not.toBe(tags.chelsea);

  const { correction } = await service.amend('goal', { notification: { title: 'No goal' } }, { replaceSent: true });
  await service.wait(correction.id);
  expect([emulator.ledger.log.length, lastTags()]).toEqual([4, tags]);

  await run(rows, { message: hello });
  expect(lastTags().arsenal).toBe(lastTags().chelsea);
});

test("a span counts from the service's clock, and a later run of the same request is the same job", async (context) => {
  const { world, run, wait, sendFor, ledger } = await jobsFor(context, join(tempFolder(context), 'store.db'));
  const ago = (ms) => new Date(world.clock.now() - ms).toISOString();
  const rows = Array.from({ length: 40 }, (_, at) => ({ token: `tok-${at}`, seen: ago(hours(1)) }));
  rows.push({ token: 'fading', seen: ago(hours(30 * 24 - 1)) }, { token: 'stale', seen: ago(hours(30 * 24 + 1)) });
  const request = { id: 'sale', where: ['seen>-30d'] };

  expect((await run(rows, request)).status).toMatchObject({ pending: 41, skipped: 1 });
  await wait(hours(2));
  expect(await run(rows, request)).toMatchObject({ resumed: true, difference: { removed: 1 } });
  await sendFor(minutes(2));
  expect(['tok-0', 'stale'].map((token) => ledger.deliveriesTo(token))).toEqual([1, 0]);
});
