// What every contender sends.
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { tokenAt } from '../../dist/emulator/tokens.js';

export { makeTokens, tokenAt } from '../../dist/emulator/tokens.js';

export const projectId = 'demo-project';
export const sendPath = `/v1/projects/${projectId}/messages:send`;
export const bearer = `ya29.${Array.from({ length: 7 }, (_, index) => tokenAt(index, 2)).join('')}`
  .replaceAll(':', '.')
  .slice(0, 1024);

/** It has replace keys of its own, so pushpace adds none and every contender's body is the same. */
const notification = (title, body) => ({
  notification: { title, body },
  android: { notification: { tag: 'final' } },
  apns: { headers: { 'apns-collapse-id': 'final' } },
  webpush: { notification: { tag: 'final' } },
});

export const bodyOf = (message) => JSON.stringify({ message });

const title = 'Kick-off in ten minutes';
const spareBytes = 400 - bodyOf({ token: tokenAt(0), ...notification(title, '') }).length;
const body = 'The teams are out and the line-ups are in. Open the app to follow it live.'.padEnd(spareBytes, '.');

export const messages = {
  plain: notification(title, body.slice(0, spareBytes)),
  personalised: notification(
    '{{ name }}, kick-off is near',
    'Your {{ count }} friends in {{ city }} are watching it live.',
  ),
  // Three bytes a character, and just under FCM's 4,096 for a payload.
  '4kb': notification('決勝戦がまもなく始まります', '両チームの先発が発表されました。'.repeat(81)),
};

const names = ['Amara', 'Björn', 'Chen', 'Dolores', 'Émile', 'Farida', 'Giorgos'];
const cities = ['Lagos', 'Malmö', 'Taipei', 'Quito', 'Lyon'];

export const rowAt = (index) => ({
  token: tokenAt(index),
  name: names[index % names.length],
  city: cities[index % cities.length],
  count: 2 + (index % 97),
});

/** A whole message, as a caller of single sends would build it. */
export function messageAt(index, kind = 'plain') {
  if (kind !== 'personalised') return { token: tokenAt(index), ...messages[kind] };
  const { token, name, city, count } = rowAt(index);
  return {
    token,
    ...notification(`${name}, kick-off is near`, `Your ${count} friends in ${city} are watching it live.`),
  };
}

/** Writes a CSV of tokens, with the other columns of a row if `wide`. */
export async function writeAudience(scope, size, { wide = false } = {}) {
  const path = scope.path('audience.csv');
  const lineAt = wide ? (index) => Object.values(rowAt(index)).join(',') : tokenAt;
  function* blocks() {
    yield `${wide ? Object.keys(rowAt(0)).join(',') : 'token'}\n`;
    for (let from = 0; from < size; from += 5000) {
      yield Array.from({ length: Math.min(5000, size - from) }, (_, index) => `${lineAt(from + index)}\n`).join('');
    }
  }
  await pipeline(blocks, createWriteStream(path));
  return path;
}
