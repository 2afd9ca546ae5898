// Each platform's block of a request, serialised ahead of time except for the lifetime and the replace key.

import type { StringMap, WireAndroid, WireMessage } from '../../contract/wire-message.js';
import type { JsonObject } from '../check/rules.js';
import { hasText } from '../shown.js';
import { members, nest, quote } from './json-members.js';

export interface Platform {
  /** The lifetime that the message states: a length of time, or for APNs a time since 1970. */
  readonly ownSeconds: number | undefined;
  /** The block as a JSON member, or nothing if it would be empty. The replace key comes quoted. */
  write(seconds: number | undefined, key: string | undefined): string;
}

/** Whether `seconds` should be written: never in place of a lifetime that is already as short. */
function shortens(seconds: number | undefined, ownSeconds: number | undefined): boolean {
  return seconds !== undefined && (ownSeconds === undefined || seconds < ownSeconds);
}

function secondsOf(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number.parseFloat(text);
}

/** A header's name in the case that the message gives it. */
function headerName(headers: StringMap | undefined, usual: string): string {
  for (const name in headers) if (name.toLowerCase() === usual.toLowerCase()) return name;
  return usual;
}

/** Writes a `notification` member, with the replace key as its tag if it may have one. */
function notificationWriter(notification: JsonObject | undefined, takesTag: boolean) {
  const untagged = notification ? nest('notification', members(notification)) : '';
  if (!takesTag) return () => untagged;
  const rest = members(notification, 'tag');
  return (key: string | undefined) => (key ? `,"notification":{"tag":${key}${rest}}` : untagged);
}

/** Writes a `headers` member with a lifetime and a run of added headers. */
function headersWriter(headers: StringMap | undefined, lifetimeHeader: string, replacedHeader?: string) {
  const name = headerName(headers, lifetimeHeader);
  const own = headers?.[name];
  const ownSeconds = secondsOf(own);
  const rest = members(headers, name, replacedHeader);
  const write = (seconds: number | undefined, added = '') => {
    const lifetime = shortens(seconds, ownSeconds) ? `${seconds}` : own;
    const run = (lifetime === undefined ? '' : `,"${name}":${quote(lifetime)}`) + added + rest;
    return run || headers ? nest('headers', run) : '';
  };
  return { ownSeconds, write };
}

/** `android_v2` keeps its notification one level further down, and has none at all for a background sync. */
function androidNotificationWriter(message: WireMessage, config: WireAndroid | undefined, holder: string) {
  const held = config?.[holder] as JsonObject | undefined;
  const isV2 = holder !== 'notification';
  if (isV2 && !held) return () => '';
  const notification = (isV2 ? held?.notification : held) as JsonObject | undefined;
  // In `android_v2` the pair of tag and id says what is replaced, so a tag of ours would undo the user's id.
  const hasOwnKey = Boolean(notification?.tag) || (isV2 && notification?.id !== undefined);
  const write = notificationWriter(
    notification,
    !hasOwnKey && (hasText(notification) || hasText(message.notification)),
  );
  if (!isV2) return write;
  const rest = members(held, 'notification');
  return (key: string | undefined) => nest(holder, write(key) + rest);
}

function androidConfigOf(message: WireMessage) {
  // `android_v2` excludes `android`. Messages from the FCM-compatible endpoint may spell its names in camelCase.
  const name = ['android_v2', 'androidV2'].find((v2) => message[v2]) ?? 'android';
  const config = message[name] as WireAndroid | undefined;
  const v2Holder = config?.remoteNotification ? 'remoteNotification' : 'remote_notification';
  const holder = name === 'android' ? 'notification' : v2Holder;
  return { name, config, holder };
}

export function androidPlatform(message: WireMessage): Platform {
  const { name, config, holder } = androidConfigOf(message);
  const writeNotification = androidNotificationWriter(message, config, holder);
  const ownSeconds = secondsOf(config?.ttl);
  const rest = members(config, 'ttl', holder);
  return {
    ownSeconds,
    write(seconds, key) {
      const ttl = shortens(seconds, ownSeconds) ? `${seconds}s` : config?.ttl;
      const run = (ttl === undefined ? '' : `,"ttl":${quote(ttl)}`) + writeNotification(key) + rest;
      return run || config ? nest(name, run) : '';
    },
  };
}

/** FCM sets the push type itself for a message with an activity's token, so the header may be absent. */
function isLiveActivity({ apns }: WireMessage): boolean {
  if (!apns) return false;
  const pushType = apns.headers?.[headerName(apns.headers, 'apns-push-type')];
  const hasState = apns.payload?.aps?.['content-state'] !== undefined;
  return (
    pushType?.toLowerCase() === 'liveactivity' ||
    hasState ||
    Boolean(apns.live_activity_token ?? apns.liveActivityToken)
  );
}

/** The header for a replace key, if the message is an alert on Apple devices and has no key of its own. */
function freeCollapseHeader(message: WireMessage): string | undefined {
  const { apns, notification } = message;
  const headers = apns?.headers;
  const pushType = headers?.[headerName(headers, 'apns-push-type')] ?? 'alert';
  const isAlert = pushType.toLowerCase() === 'alert' && (hasText(notification) || apns?.payload?.aps?.alert);
  if (!isAlert || isLiveActivity(message)) return undefined;
  const name = headerName(headers, 'apns-collapse-id');
  return headers?.[name] ? undefined : name;
}

export function apnsPlatform(message: WireMessage): Platform {
  const { apns } = message;
  const keyHeader = freeCollapseHeader(message);
  const headers = headersWriter(apns?.headers, 'apns-expiration', keyHeader);
  const rest = members(apns, 'headers');
  return {
    ownSeconds: headers.ownSeconds,
    write(seconds, key) {
      const run = headers.write(seconds, key && keyHeader ? `,"${keyHeader}":${key}` : '') + rest;
      return run || apns ? nest('apns', run) : '';
    },
  };
}

/** What a message has each of the two phone platforms replace it by, as one text, if it states that for both. */
export function statedTagsOf(message: WireMessage): string | undefined {
  const { config, holder } = androidConfigOf(message);
  const held = config?.[holder] as JsonObject | undefined;
  const notification = (holder === 'notification' ? held : held?.notification) as JsonObject | undefined;
  const headers = message.apns?.headers;
  const collapseId = headers?.[headerName(headers, 'apns-collapse-id')];
  return notification?.tag && collapseId ? JSON.stringify([notification.tag, notification.id, collapseId]) : undefined;
}

export function webPlatform({ webpush, notification }: WireMessage): Platform {
  const own = webpush?.notification;
  const writeNotification = notificationWriter(own, !own?.tag && (hasText(own) || hasText(notification)));
  const headers = headersWriter(webpush?.headers, 'TTL');
  const rest = members(webpush, 'headers', 'notification');
  return {
    ownSeconds: headers.ownSeconds,
    write(seconds, key) {
      const run = headers.write(seconds) + writeNotification(key) + rest;
      return run || webpush ? nest('webpush', run) : '';
    },
  };
}
