import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fixedReplies } from '../../src/emulator/answers.js';
import { readAnswer } from '../../src/fcm/answer.js';
import type { Refusal, RefusalKind } from '../../src/fcm/transport.js';

const NOW = Date.UTC(2030, 0, 1);
const read = (status: number, body: string, retryAfter?: string) =>
  readAnswer(status, body, retryAfter, NOW) as Refusal;
const envelope = (message: string, ...details: object[]) => JSON.stringify({ error: { message, details } });
const detail = (type: string, rest: object) => ({ '@type': `type.googleapis.com/google.${type}`, ...rest });

test.for<[keyof typeof fixedReplies, RefusalKind]>([
  ['unregistered', 'unregistered'],
  ['unregistered-apns', 'unregistered'],
  ['not-found', 'not-found'],
  ['invalid-token', 'malformed'],
  ['invalid-token-bare', 'malformed'],
  ['invalid-token-old', 'malformed'],
  ['bad-device-token', 'refused'],
  ['invalid-payload', 'payload'],
  ['invalid-argument', 'payload'],
  ['too-large', 'payload'],
  ['access-token-expired', 'project'],
  ['unauthenticated', 'project'],
  ['third-party-auth', 'refused'],
  ['third-party-auth-misleading', 'refused'],
  ['sender-id-mismatch', 'other-project'],
  ['api-disabled', 'project'],
  ['device-rate', 'target-rate'],
  ['unavailable', 'unclear'],
])('reads %s as %s', ([name, kind]) => {
  const { status, body } = fixedReplies[name];
  expect(read(status, body)).toMatchObject({ kind, status, body });
});

test.for<[number, RefusalKind]>([
  [302, 'project'],
  [400, 'payload'],
  [403, 'project'],
  [404, 'not-found'],
  [410, 'refused'],
  [429, 'overload'],
  [502, 'unclear'],
  [504, 'unclear'],
])('reads an unreadable %i as %s', ([status, kind]) => {
  for (const body of ['', '<html>Error</html>', '{"error":{"details":[{"errorCode":"UNREGISTERED"', 'null']) {
    expect(read(status, body)).toMatchObject({ kind, reason: `HTTP_${status}` });
  }
});

test('accepts every 200, with its name when there is one', () => {
  expect(read(200, '{\n  "name": "projects/p/messages/0:1%a"\n}\n')).toBe('projects/p/messages/0:1%a');
  expect(read(200, '{"other":1,"name":"a\\u003db"}')).toBe('a=b');
  expect(read(200, '{"name":"proj')).toBe('');
});

test('blames the APNs or web push key, whatever the text says', () => {
  expect(read(401, fixedReplies['third-party-auth-misleading'].body).detail).toBe(
    "The project's APNs or web push key was refused",
  );
});

test('does not blame the token when a complaint about the payload quotes such words', () => {
  const description = 'Invalid value "Invalid registration token"';
  const violation = detail('rpc.BadRequest', { fieldViolations: [{ field: 'message.data[0].value', description }] });
  expect(read(400, envelope(description, violation)).kind).toBe('payload');
});

test('tells the three kinds of 429 apart', () => {
  const metadata = { quota_limit_value: '600000', quota_unit: '1/min/{project}' };
  const project = detail('rpc.ErrorInfo', { reason: 'RATE_LIMIT_EXCEEDED', metadata });
  const exceeded = detail('firebase.fcm.v1.FcmError', { errorCode: 'QUOTA_EXCEEDED' });
  expect(read(429, envelope('', exceeded, project))).toMatchObject({ kind: 'quota', quotaPerMinute: 600_000 });
  expect(read(429, envelope('Topic quota exceeded.', exceeded)).kind).toBe('target-rate');
  expect(read(429, envelope('Quota exceeded.', exceeded)).kind).toBe('overload');
});

test.for<[string | undefined, number | undefined]>([
  ['120', 120_000],
  ['0', 0],
  ['Tue, 01 Jan 2030 00:01:30 GMT', 90_000],
  ['Tue Jan  1 00:01:30 2030', 90_000],
  ['Mon, 31 Dec 2029 00:00:00 GMT', 0],
  ['9'.repeat(400), 86_400_000],
  ['-5', undefined],
  ['soon 5', undefined],
  ['', undefined],
  [undefined, undefined],
])('reads Retry-After, case %#', ([header, waitMs]) => {
  expect(read(503, '', header).retryAfterMs).toBe(waitMs);
});

test('keeps tokens and terminal codes out of the detail', () => {
  const body = envelope(`Bad\n\u001b[2J token abc:APA91b${'x'.repeat(140)}`);
  expect(read(400, body).detail).toBe('Bad [2J token abc:APA9…');
});

test('never throws, or finds a dead target, in an envelope of any shape', () => {
  const any = fc.jsonValue({ maxDepth: 2 });
  const type = fc.constantFrom('x.FcmError', 'x.BadRequest', 'x.ErrorInfo', 'x.QuotaFailure');
  const details = fc.array(fc.record({ '@type': type, errorCode: any, fieldViolations: any, violations: any }));
  const error = fc.oneof(any, fc.record({ message: any, status: any, details: fc.oneof(any, details) }));
  const property = fc.property(fc.constantFrom(400, 404, 429), error, (status, error) => {
    expect(['unregistered', 'malformed']).not.toContain(read(status, JSON.stringify({ error })).kind);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
