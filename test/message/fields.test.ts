import { expect, test } from 'vitest';
import { parseMessage } from '../../src/message/check/parse.js';
import { loadTemplate } from '../../src/message/templates/template.js';

test.each([
  [{ priority: 'high' }, 'message.priority', 'android.priority'],
  [{ timeToLive: 60 }, 'message.timeToLive', 'android.ttl'],
  [{ dry_run: true }, 'message.dry_run', 'validate_only'],
  [{ notification: { sound: 'default' } }, 'message.notification.sound', 'android.notification.sound'],
  [
    { notification: { click_action: '{{ a }}' } },
    'message.notification.click_action',
    'android.notification.click_action',
  ],
  [{ android: { channel_id: 'news' } }, 'message.android.channel_id', 'android.notification.channel_id'],
  [{ apns: { aps: {} } }, 'message.apns.aps', 'apns.payload.aps'],
  [{ webpush: { link: '/' } }, 'message.webpush.link', 'webpush.fcm_options.link'],
])('refuses %j, saying where it belongs', async (message, path, home) => {
  const refusal = `${path} is misplaced; it belongs in ${home}`;
  expect(() => parseMessage(message)).toThrow(refusal);
  await expect(loadTemplate(message)).rejects.toThrow(refusal);
});

test("warns once of each unknown field, with the nearest name, and never of the user's own keys", async () => {
  const { warnings } = await loadTemplate({
    notifcation: { title: 'Hi' },
    android: { hologram: true },
    apns: { payload: { own: 1, aps: { 'interruption-level': 'active' } } },
    webpush: { notification: { renotify: true } },
    locales: { pt: {} },
  });
  expect(warnings).toEqual([
    expect.stringMatching(/^message.notifcation is not a known field.* Did you mean "notification"\?$/),
    expect.stringMatching(/^message.android.hologram is not a known field[^?]*$/),
  ]);
});

test('a Live Activity keeps its localised alert and its numbers', () => {
  const alert = {
    title: { 'loc-key': '%@ scores', 'loc-args': ['Ada'] },
    body: { 'loc-key': 'Goal' },
    sound: 'a.aiff',
  };
  const aps = { timestamp: 1_900_000_000, event: 'update', 'content-state': { score: 2 }, alert };
  const message = { apns: { live_activity_token: 'a', payload: { aps } } };
  expect(parseMessage(message).message).toEqual(message);
});
