import { fieldError, fixedReplies, type Reply, schemaError } from './answers.js';
import { checkSchema, isObject, type Json } from './schema.js';

const targetKinds = ['token', 'fid', 'topic', 'condition'] as const;
type TargetKind = (typeof targetKinds)[number];

export interface ReadRequest {
  /** Empty when the request names none. */
  target: string;
  kind: TargetKind | undefined;
  message: Json;
  validateOnly: boolean;
  refusal: Reply | undefined;
}

const nothing: Json = Object.freeze({});
const maxTtlSeconds = 2_419_200;
const topic = /^[\w.~%-]{1,900}$/;
const labelPattern = /^[\w.~%-]{1,50}$/;
const reservedKey = /^(?:from$|message_type$|google\.|gcm\.notification\.)/;
const conditionTerm = /(['"])[\w.~%-]{1,900}\1\s+in\s+topics/g;

const block = (value: unknown): Json => (isObject(value) ? value : nothing);

/** Reads a request body, as text or already parsed, and says whether FCM would refuse the message in it. */
export function readRequest(body: string | object, maxPayloadBytes: number): ReadRequest {
  let parsed: unknown = body;
  if (typeof body === 'string') {
    try {
      parsed = JSON.parse(body);
    } catch {
      const refusal = schemaError('', 'Invalid JSON payload received. Unexpected token.');
      return { target: '', kind: undefined, message: nothing, validateOnly: false, refusal };
    }
  }
  const root = block(parsed);
  const message = block(root.message);
  const [kind, secondKind] = targetKinds.filter((name) => typeof message[name] === 'string');
  const target = kind ? String(message[kind]) : '';
  const validateOnly = root.validate_only ?? root.validateOnly;
  const refusal =
    checkSchema(parsed) ??
    checkTarget(target, kind, secondKind) ??
    checkPlatforms(message) ??
    checkPayload(message, maxPayloadBytes);
  return { target, kind, message, validateOnly: validateOnly === true || validateOnly === 'true', refusal };
}

function checkTarget(target: string, kind?: TargetKind, secondKind?: TargetKind): Reply | undefined {
  if (secondKind) {
    const text = `Invalid value at 'message' (oneof), oneof field 'target' is already set. Cannot set '${secondKind}'`;
    return schemaError('message', text);
  }
  if (!target) return fieldError('message', 'Recipient of the message is not set.');
  if (kind === 'topic' && !topic.test(target)) return fieldError('message', 'Topic name contains invalid characters.');
  if (kind === 'condition' && !isCondition(target)) return fixedReplies['invalid-argument'];
  return undefined;
}

function isCondition(condition: string): boolean {
  if (condition.length > 5000 || (condition.match(conditionTerm)?.length ?? 0) > 5) return false;
  if (condition.replace(conditionTerm, '').includes('T')) return false;
  let rest = condition.replace(conditionTerm, 'T').replace(/\s/g, '');
  for (let before = ''; before !== rest; ) {
    before = rest;
    rest = rest.replace(/!T|\(T\)|T&&T|T\|\|T/g, 'T');
  }
  return rest === 'T';
}

function checkAndroid(android: Json, path: string): Reply | undefined {
  if (typeof android.ttl === 'string') {
    const seconds = Math.floor(Number.parseFloat(android.ttl));
    if (seconds < 0) return fieldError(`${path}.TTL`, `TTL [${seconds}] must not be negative.`);
    if (seconds > maxTtlSeconds) {
      return fieldError(`${path}.TTL`, `TTL [${seconds}] must not exceed the maximum of 4 weeks.`);
    }
  }
  const options = block(android.fcm_options ?? android.fcmOptions);
  const label = options.analytics_label ?? options.analyticsLabel;
  if (typeof label === 'string' && !labelPattern.test(label)) {
    return fieldError(`${path}.fcm_options.analytics_label`, `Invalid analytics label: ${label.slice(0, 200)}`);
  }
  return undefined;
}

function checkPlatforms(message: Json): Reply | undefined {
  const v2 = message.android_v2 ?? message.androidV2;
  if (isObject(v2)) {
    if (message.android) return fieldError('message', 'Only one of android and android_v2 may be set.');
    if (!(v2.remote_notification ?? v2.remoteNotification) === !(v2.background_sync ?? v2.backgroundSync)) {
      return fieldError('message.android_v2', 'Exactly one of remote_notification and background_sync must be set.');
    }
  }
  const webTtl = block(block(message.webpush).headers).TTL;
  if (typeof webTtl === 'string' && !/^\d+$/.test(webTtl)) {
    return fieldError('message.webpush.headers.TTL', 'TTL must be a non-negative integer.');
  }
  const collapseId = block(block(message.apns).headers)['apns-collapse-id'];
  if (typeof collapseId === 'string' && Buffer.byteLength(collapseId) > 64) {
    const text = 'The length of [apns-collapse-id] header must not exceed [64] bytes.';
    return fieldError('message.apns.headers.apns-collapse-id', text);
  }
  return checkAndroid(block(v2 ?? message.android), v2 ? 'message.android_v2' : 'message.android');
}

/** Bytes of keys and values. Nesting deeper than any real payload counts as too large. */
function bytesOf(value: unknown, depth = 0): number {
  if (value == null) return 0;
  if (typeof value !== 'object') return Buffer.byteLength(String(value));
  if (depth > 100) return Number.POSITIVE_INFINITY;
  const keyed = !Array.isArray(value);
  let bytes = 0;
  for (const key in value) bytes += (keyed ? Buffer.byteLength(key) : 0) + bytesOf((value as Json)[key], depth + 1);
  return bytes;
}

function checkPayload(message: Json, maxBytes: number): Reply | undefined {
  const android = block(message.android ?? message.android_v2 ?? message.androidV2);
  const webpush = block(message.webpush);
  for (const data of [message.data, android.data]) {
    for (const key in block(data)) {
      if (reservedKey.test(key)) return fieldError('message.data', `Invalid data payload key: ${key.slice(0, 200)}`);
    }
  }
  // Each device gets one platform's payload, so the largest decides.
  const data = bytesOf(message.data);
  const largest = Math.max(
    (android.data ? bytesOf(android.data) : data) +
      bytesOf(android.notification ?? android.remote_notification ?? android.remoteNotification),
    (webpush.data ? bytesOf(webpush.data) : data) + bytesOf(webpush.notification),
    data + bytesOf(block(message.apns).payload),
  );
  return bytesOf(message.notification) + largest > maxBytes ? fixedReplies['too-large'] : undefined;
}
