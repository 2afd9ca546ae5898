import type { Target } from '../../contract/states.js';
import type { WireMessage } from '../../contract/wire-message.js';
import { isObject, refuse } from '../check/rules.js';
import { maxLifetimeSeconds } from '../check/value-rules.js';
import { members, quote } from './json-members.js';
import { androidPlatform, apnsPlatform, type Platform, webPlatform } from './platforms.js';

export interface EncodeAttempt {
  nowMs: number;
  /** Written to each platform's lifetime, unless the message's own is shorter. */
  expiresAtMs?: number | undefined;
  /** At most 64 ASCII bytes. Makes a resent notification replace the first one on screen. */
  replaceKey?: string | undefined;
}

/** How long retries are worth making. It never bounds the wait for a first attempt: see `ownDeadlineMs`. */
export interface OwnLifetime {
  /** The longest time to live that the message states for Android or web push. */
  readonly ownLifetimeMs: number | undefined;
  /** Its non-zero `apns-expiration`, when that is the only lifetime stated. */
  readonly ownExpiresAtMs: number | undefined;
}

export interface Encoder extends OwnLifetime {
  /** The request body. */
  encode(target: Target, attempt: EncodeAttempt): string;
}

/** The start of a request body, up to and including its target. */
export function bodyHead({ kind, target }: Target): string {
  return `{"message":{"${kind}":${quote(target)}`;
}

/** FCM rounds a time to live down to whole seconds, so one under a second is 0: now or never. */
function lifetimeMsOf(seconds: number): number {
  return seconds < 1 ? 0 : Math.round(Math.min(seconds, maxLifetimeSeconds) * 1000);
}

/**
 * When a message that is taken at `nowMs` has outlived its own lifetime on every platform. A token does not tell its
 * platform, so there is no such time unless all three state one. Nor is there if one says "now or never", with a
 * lifetime that is zero or over already, because that asks for one attempt however long it waits.
 */
export function ownDeadlineMs(message: WireMessage, nowMs: number): number | undefined {
  const android = androidPlatform(message).ownSeconds;
  const web = webPlatform(message).ownSeconds;
  const apple = apnsPlatform(message).ownSeconds;
  if (android === undefined || web === undefined || apple === undefined) return undefined;
  const endsMs = [nowMs + lifetimeMsOf(android), nowMs + lifetimeMsOf(web), apple * 1000];
  return endsMs.every((endMs) => endMs > nowMs) ? Math.max(...endsMs) : undefined;
}

/**
 * A message that has been serialised once. A request is its target followed by a tail, which depends only on the
 * lifetime that is left and on the replace key.
 */
export class CompiledMessage implements Encoder {
  readonly ownLifetimeMs: number | undefined;
  readonly ownExpiresAtMs: number | undefined;
  readonly #android: Platform;
  readonly #apns: Platform;
  readonly #webpush: Platform;
  readonly #shared: string;
  readonly #end: string;
  #lastTail = '';
  #lastIsFlat = false;
  #lastSeconds: number | undefined;
  #lastExpiry: number | undefined;
  #lastKey: string | undefined;

  constructor(message: WireMessage, options: { validateOnly: boolean }) {
    this.#android = androidPlatform(message);
    this.#apns = apnsPlatform(message);
    this.#webpush = webPlatform(message);
    this.#shared = members(message, 'android', 'android_v2', 'androidV2', 'apns', 'webpush');
    this.#end = options.validateOnly ? '},"validate_only":true}' : '}}';
    const stated = [this.#android.ownSeconds, this.#webpush.ownSeconds].filter((seconds) => seconds !== undefined);
    if (stated.length > 0) this.ownLifetimeMs = lifetimeMsOf(Math.max(...stated));
    else if (this.#apns.ownSeconds) this.ownExpiresAtMs = this.#apns.ownSeconds * 1000;
  }

  encode(target: Target, attempt: EncodeAttempt): string {
    return bodyHead(target) + this.tail(attempt);
  }

  /** All of the body that follows the target. For a campaign it changes once a second, so the last one is kept. */
  tail({ nowMs, expiresAtMs, replaceKey }: EncodeAttempt): string {
    let seconds: number | undefined;
    let expiry: number | undefined;
    if (expiresAtMs !== undefined) {
      const endMs = Math.min(expiresAtMs, nowMs + maxLifetimeSeconds * 1000);
      seconds = Math.max(0, Math.floor((endMs - nowMs) / 1000));
      expiry = Math.max(0, Math.floor(endMs / 1000));
    }
    if (
      this.#lastTail &&
      seconds === this.#lastSeconds &&
      expiry === this.#lastExpiry &&
      replaceKey === this.#lastKey
    ) {
      // V8 keeps a concatenation as a tree, which every body would walk again. A round trip makes it one piece.
      if (!this.#lastIsFlat) this.#lastTail = Buffer.from(this.#lastTail).toString();
      this.#lastIsFlat = true;
      return this.#lastTail;
    }
    if (replaceKey && replaceKey.length > 64) refuse('replaceKey', 'must be at most 64 ASCII characters');
    const key = replaceKey && quote(replaceKey);
    this.#lastSeconds = seconds;
    this.#lastExpiry = expiry;
    this.#lastKey = replaceKey;
    this.#lastIsFlat = false;
    this.#lastTail =
      this.#shared +
      this.#android.write(seconds, key) +
      this.#apns.write(expiry, key) +
      this.#webpush.write(seconds, key) +
      this.#end;
    return this.#lastTail;
  }
}

/** Serialises a message once, so that each request only adds its target, lifetime and replace key. */
export function compileMessage(message: WireMessage, options: { validateOnly: boolean }): Encoder {
  return new CompiledMessage(message, options);
}

function contentBytes(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((sum: number, item) => sum + contentBytes(item), 0);
  if (isObject(value)) return contentBytes(Object.entries(value).filter(([, item]) => item !== undefined));
  return value === undefined ? 0 : Buffer.byteLength(String(value));
}

/**
 * An estimate of what FCM counts against 4,096 bytes: the keys and values that reach the device, on the platform that
 * gets the most. FCM does not publish its formula.
 */
export function payloadBytes({ data, notification, android, android_v2, apns, webpush }: WireMessage): number {
  const config = android_v2 ?? android;
  const androidNotification = config?.remote_notification?.notification ?? config?.notification;
  const alert = apns?.payload?.aps?.alert;
  const overridden = typeof alert === 'string' ? { body: alert } : isObject(alert) ? alert : {};
  const notOverridden = Object.entries(notification ?? {}).filter(([key]) => !(key in overridden));
  return Math.max(
    contentBytes([config?.data ?? data, { ...notification, ...androidNotification }]),
    contentBytes([data, notOverridden, apns?.payload]),
    contentBytes([webpush?.data ?? data, { ...notification, ...webpush?.notification }]),
  );
}
