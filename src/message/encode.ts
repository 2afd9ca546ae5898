import type { Target } from './recipient.js';
import { isObject, type JsonObject, refuse } from './rules.js';
import { maxLifetimeSeconds } from './schema.js';
import type { StringMap, WireAndroid, WireAndroidNotification, WireMessage } from './types.js';

export interface EncodeAttempt {
  nowMs: number;
  /** Written to each platform's lifetime, unless the message's own is shorter. */
  expiresAtMs?: number | undefined;
  /** At most 64 ASCII bytes. Makes a resent notification replace the first one on screen. */
  replaceKey?: string | undefined;
}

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

// Bodies are joined from runs of JSON members. Each member starts with a comma, so any run may be empty.

const needsEscape = /[^ !#-[\]-~]/;

export function quote(text: string): string {
  return needsEscape.test(text) ? JSON.stringify(text) : `"${text}"`;
}

function members(object: JsonObject | undefined, ...except: (string | undefined)[]): string {
  let run = '';
  for (const key in object) {
    const value = object[key];
    if (value === undefined || except.includes(key)) continue;
    run += `,${quote(key)}:${typeof value === 'string' ? quote(value) : JSON.stringify(value)}`;
  }
  return run;
}

/** A member that holds an object, put together from a member that is ours (or none) and a run that is the user's. */
function nest(name: string, first: string, run: string): string {
  return `,"${name}":{${first ? first + run : run.slice(1)}}`;
}

function headerName(headers: StringMap | undefined, lowerCase: string): string | undefined {
  for (const name in headers) if (name.toLowerCase() === lowerCase) return name;
  return undefined;
}

function secondsOf(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number.parseFloat(text);
}

function shows(notification: WireAndroidNotification | undefined): boolean {
  if (!notification) return false;
  const { title, body, title_loc_key, body_loc_key, titleLocKey, bodyLocKey } = notification;
  return Boolean(title || body || title_loc_key || body_loc_key || titleLocKey || bodyLocKey);
}

/** One platform's block, with a place for a lifetime in seconds and for a quoted replace key. */
interface Platform {
  readonly ownSeconds: number | undefined;
  write(seconds: number | undefined, key: string | undefined): string;
}

/** Whether `seconds` should be written: never in place of a lifetime that is already as short. */
function shortens(seconds: number | undefined, ownSeconds: number | undefined): boolean {
  return seconds !== undefined && (ownSeconds === undefined || seconds < ownSeconds);
}

class Android implements Platform {
  readonly ownSeconds: number | undefined;
  readonly #name: string;
  readonly #config: WireAndroid | undefined;
  readonly #rest: string;
  /** The member that holds the notification, as given. */
  readonly #untagged: string = '';
  /** The same member in two parts, between which a tag goes. Unset when it must not get one. */
  readonly #aroundTag: [before: string, after: string] | undefined;

  constructor(message: WireMessage) {
    // `android_v2` excludes `android`, and keeps its notification one level further down.
    this.#name = message.android_v2 ? 'android_v2' : message.androidV2 ? 'androidV2' : 'android';
    const config = message[this.#name] as WireAndroid | undefined;
    const v2 = this.#name !== 'android';
    const holder = !v2 ? 'notification' : config?.remoteNotification ? 'remoteNotification' : 'remote_notification';
    const held = config?.[holder] as JsonObject | undefined;
    const notification = (v2 ? held?.notification : held) as WireAndroidNotification | undefined;
    this.#config = config;
    this.ownSeconds = secondsOf(config?.ttl);
    this.#rest = members(config, 'ttl', holder);
    const fields = members(notification, 'tag');
    const displayed = v2 && !held ? false : shows(notification) || shows(message.notification);
    if (displayed && !notification?.tag) {
      this.#aroundTag = v2
        ? [`"${holder}":{"notification":{"tag":`, `${fields}}${members(held, 'notification')}}`]
        : ['"notification":{"tag":', `${fields}}`];
    }
    if (held) this.#untagged = `"${holder}":${JSON.stringify(held)}`;
  }

  write(seconds: number | undefined, key: string | undefined): string {
    const ttl = shortens(seconds, this.ownSeconds) ? `${seconds}s` : this.#config?.ttl;
    const shown = key && this.#aroundTag ? this.#aroundTag[0] + key + this.#aroundTag[1] : this.#untagged;
    const first = ttl === undefined ? shown : `"ttl":${quote(ttl)}${shown && ','}${shown}`;
    return first || this.#config ? nest(this.#name, first, this.#rest) : '';
  }
}

/** APNs and web push, which both take their lifetime as a header. */
class HeaderPlatform implements Platform {
  readonly ownSeconds: number | undefined;
  readonly #lifetimeHeader: string;
  readonly #ownLifetime: string | undefined;
  readonly #otherHeaders: string;
  readonly #rest: string;
  readonly #name: 'apns' | 'webpush';
  readonly #config: WireMessage['apns' | 'webpush'];
  readonly #keyHeader: string | undefined;

  constructor(
    name: 'apns' | 'webpush',
    config: WireMessage['apns' | 'webpush'],
    lifetimeHeader: string,
    keyHeader?: string,
  ) {
    this.#name = name;
    this.#config = config;
    this.#keyHeader = keyHeader;
    const headers = config?.headers;
    this.#lifetimeHeader = headerName(headers, lifetimeHeader.toLowerCase()) ?? lifetimeHeader;
    this.#ownLifetime = headers?.[this.#lifetimeHeader];
    this.ownSeconds = secondsOf(this.#ownLifetime);
    this.#otherHeaders = members(headers, this.#lifetimeHeader, keyHeader);
    this.#rest = members(config, 'headers');
  }

  write(seconds: number | undefined, key: string | undefined): string {
    const lifetime = shortens(seconds, this.ownSeconds) ? `${seconds}` : this.#ownLifetime;
    let ours = lifetime === undefined ? '' : `"${this.#lifetimeHeader}":${quote(lifetime)}`;
    if (key && this.#keyHeader) ours += `${ours && ','}"${this.#keyHeader}":${key}`;
    if (!ours && !this.#config?.headers) return this.#config ? nest(this.#name, '', this.#rest) : '';
    return `,"${this.#name}":{"headers":{${ours ? ours + this.#otherHeaders : this.#otherHeaders.slice(1)}}${this.#rest}}`;
  }
}

/** The header for a replace key, if the message is an alert on Apple devices and has no key of its own. */
function freeCollapseHeader({ apns, notification }: WireMessage): string | undefined {
  const headers = apns?.headers;
  const pushType = headers?.[headerName(headers, 'apns-push-type') ?? ''] ?? 'alert';
  if (pushType.toLowerCase() !== 'alert' || !(shows(notification) || apns?.payload?.aps?.alert)) return undefined;
  const name = headerName(headers, 'apns-collapse-id') ?? 'apns-collapse-id';
  return headers?.[name] ? undefined : name;
}

/** The start of a request body, up to and including its target. */
export function bodyHead({ kind, target }: Target): string {
  return `{"message":{"${kind}":${quote(target)}`;
}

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
    this.#android = new Android(message);
    this.#apns = new HeaderPlatform('apns', message.apns, 'apns-expiration', freeCollapseHeader(message));
    this.#webpush = new HeaderPlatform('webpush', message.webpush, 'TTL');
    this.#shared = members(message, 'android', 'android_v2', 'androidV2', 'apns', 'webpush');
    this.#end = options.validateOnly ? '},"validate_only":true}' : '}}';
    const longest = Math.max(this.#android.ownSeconds ?? -1, this.#webpush.ownSeconds ?? -1);
    if (longest >= 0) this.ownLifetimeMs = Math.round(Math.min(longest, maxLifetimeSeconds) * 1000);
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
      this.#webpush.write(seconds, undefined) +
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
