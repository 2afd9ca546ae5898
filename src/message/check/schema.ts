// The fields of an FCM message, with the rule for each.

import { targetKinds } from '../../contract/states.js';
import { block, type Check, camelCase, openBlock, refused, spellingCheck, type Table } from './field-tables.js';
import { misplacedIn } from './misplaced.js';
import {
  anyJson,
  flag,
  isObject,
  type JsonObject,
  kindOf,
  listOf,
  mapOf,
  matching,
  neverText,
  type Rule,
  refuse,
  refuseSlip,
  text,
} from './rules.js';
import { count, duration, fraction, hexColor, oneOf, priority, texts, timestamp, ttl, url } from './value-rules.js';

/** FCM takes either spelling and the Admin SDK renames neither, so these go out as they were written. */
const asWritten = (name: string, rule: Rule): Table => ({ [name]: rule, [camelCase(name)]: rule });

const either =
  (forText: Rule, forRest: Rule): Rule =>
  (value, path, walk) =>
    (typeof value === 'string' ? forText : forRest)(value, path, walk);

const ignored = neverText(() => undefined);
const dataValue: Rule = (value, path) =>
  typeof value === 'string' ? value : refuse(path, `must be a string, not ${kindOf(value)}: FCM takes only text here`);
const reservedKey = refused('is a key that FCM reserves; rename it');
const reservedKeys = /^(from$|message_type$|gcm$|google\.|gcm\.notification\.)/;
const data = mapOf((key) => (reservedKeys.test(key) ? reservedKey : dataValue));

function headers(known: Record<string, Rule>): Rule {
  const rules = new Map(Object.entries(known));
  const checkSpelling = spellingCheck([...rules.keys()]);
  const map = mapOf((name) => rules.get(name.toLowerCase()) ?? dataValue);
  return neverText((value, path, walk) => {
    const copy = map(value, path, walk) as JsonObject;
    checkSpelling(Object.fromEntries(Object.keys(copy).map((name) => [name.toLowerCase(), true])), path, walk);
    return copy;
  });
}

function headerOf(words: string[]): Rule {
  return (value, path, walk) => {
    const word = (dataValue(value, path, walk) as string).toLowerCase();
    if (word && !words.includes(word)) refuseSlip(path, `must be one of ${words.join(', ')}`, walk);
    return value;
  };
}

const collapseId: Rule = (value, path, walk) =>
  Buffer.byteLength(text(value, path, walk) as string) <= 64 ? value : refuse(path, 'must be at most 64 bytes');

function fcmOptions(label: Rule, more?: Table): Table {
  return asWritten('fcm_options', block({ ...asWritten('analytics_label', label), ...more }));
}

// FCM is known to enforce the length of a label only in the Android block.
const label = matching(/^[\w.~%-]+$/, 'made of letters, digits and - _ . ~ %');
const androidLabel = matching(/^[\w.~%-]{1,50}$/, 'at most 50 letters, digits and - _ . ~ %');

function argsNeedKeys(...keys: string[]): Check {
  const pairs = keys.map((key) => [key, key.replace(/key$/, 'args')] as const);
  return (object, path) => {
    for (const [key, args] of pairs) {
      if ((object[args] as unknown[] | undefined)?.length && !object[key]) refuse(path, `has ${args} but no ${key}`);
    }
  };
}

function requires(...names: string[]): Check {
  return (object, path) => {
    for (const name of names) if (!object[name]) refuse(`${path}.${name}`, 'is required');
  };
}

const image: Table = { image: url, imageUrl: ['image', url] };
const content: Table = { title: text, body: text, ...image };
const importance = oneOf(['min', 'low', 'default', 'high', 'max'], 'PRIORITY_UNSPECIFIED', 'PRIORITY_');

const lightSettings = block(
  {
    color: either(hexColor, block({ red: fraction, green: fraction, blue: fraction, alpha: fraction })),
    light_on_duration: duration,
    light_off_duration: duration,
    light_on_duration_millis: ['light_on_duration', duration],
    light_off_duration_millis: ['light_off_duration', duration],
  },
  { check: requires('color', 'light_on_duration', 'light_off_duration') },
);

const androidNotificationFields: Table = {
  ...content,
  icon: text,
  color: matching(/^#[\da-f]{6}$/i, 'a colour as #RRGGBB'),
  sound: text,
  tag: text,
  click_action: text,
  body_loc_key: text,
  body_loc_args: texts,
  title_loc_key: text,
  title_loc_args: texts,
  channel_id: text,
  ticker: text,
  sticky: flag,
  event_time: timestamp,
  event_timestamp: ['event_time', timestamp],
  local_only: flag,
  notification_priority: importance,
  priority: ['notification_priority', importance],
  default_sound: flag,
  default_vibrate_timings: flag,
  default_light_settings: flag,
  vibrate_timings: listOf(duration),
  vibrate_timings_millis: ['vibrate_timings', listOf(duration)],
  visibility: oneOf(['private', 'public', 'secret'], 'VISIBILITY_UNSPECIFIED'),
  proxy: oneOf(['allow', 'deny', 'if_priority_lowered'], 'PROXY_UNSPECIFIED'),
  notification_count: count,
  light_settings: lightSettings,
};

function androidNotification(fields: Table): Rule {
  const check = argsNeedKeys('body_loc_key', 'title_loc_key');
  return block({ ...androidNotificationFields, ...fields }, { check, misplaced: misplacedIn.androidNotification });
}

const androidDelivery: Table = {
  ttl,
  data,
  collapse_key: text,
  restricted_package_name: text,
  direct_boot_ok: flag,
  bandwidth_constrained_ok: flag,
  restricted_satellite_ok: flag,
  ...fcmOptions(androidLabel),
};

const androidV2 = block(
  {
    ...androidDelivery,
    priority: refused('does not exist; remote_notification or background_sync sets the priority'),
    remote_notification: block({
      notification: androidNotification({ id: anyJson }),
      mutable_content: flag,
      use_as_v1_data_message: flag,
    }),
    background_sync: block({}),
  },
  {
    check(config, path) {
      const kinds = [config.remote_notification, config.background_sync].filter(Boolean);
      if (kinds.length !== 1) refuse(path, 'must have exactly one of remote_notification and background_sync');
    },
  },
);

/** APNs wants 1 for true, and no key at all for false. */
const appleFlag: Rule = (value, path, walk) => {
  if (value === 1 || value === '1') return 1;
  if (value === 0 || value === '0' || value === '') return undefined;
  return flag(value, path, walk) ? 1 : undefined;
};

const localisedText = openBlock({ 'loc-key': text, 'loc-args': listOf(anyJson) }, { check: requires('loc-key') });

/** In a Live Activity, Apple also takes an object that names a text of the app's. */
const alertText: Rule = (value, path, walk) => (isObject(value) ? localisedText : text)(value, path, walk);

const alert = openBlock(
  {
    title: alertText,
    subtitle: alertText,
    body: alertText,
    'loc-key': text,
    'loc-args': listOf(anyJson),
    'title-loc-key': text,
    'title-loc-args': listOf(anyJson),
    'subtitle-loc-key': text,
    'subtitle-loc-args': listOf(anyJson),
    'action-loc-key': text,
    'launch-image': text,
  },
  { check: argsNeedKeys('loc-key', 'title-loc-key', 'subtitle-loc-key') },
);

const aps = openBlock(
  {
    alert: either(text, alert),
    sound: either(text, openBlock({ name: text, volume: fraction, critical: appleFlag }, { check: requires('name') })),
    badge: count,
    'content-available': appleFlag,
    'mutable-content': appleFlag,
    'thread-id': text,
  },
  {
    unchecked: [
      ...['category', 'interruption-level', 'relevance-score', 'target-content-id', 'filter-criteria'],
      ...['event', 'timestamp', 'content-state', 'stale-date', 'dismissal-date', 'attributes', 'attributes-type'],
    ],
  },
);

const apns = block(
  {
    headers: headers({
      'apns-priority': headerOf(['10', '5', '1']),
      'apns-push-type': dataValue,
      'apns-collapse-id': collapseId,
      'apns-expiration': matching(/^\d{1,15}$/, 'a string of whole seconds since 1970, such as "1893456000"'),
    }),
    payload: openBlock({ aps }),
    live_activity_token: text,
    ...fcmOptions(label, image),
  },
  { misplaced: misplacedIn.apns },
);

const webpush = block(
  {
    headers: headers({
      ttl: matching(/^\d{1,15}$/, 'a string of whole seconds, such as "3600"'),
      urgency: headerOf(['high', 'normal', 'low', 'very-low']),
    }),
    data: mapOf(() => dataValue),
    notification: openBlock({}),
    ...fcmOptions(label, { link: text }),
  },
  { misplaced: misplacedIn.webpush },
);

const legacy = refused("belongs to FCM's retired legacy API; name one token, fid, topic or condition");

/** A whole message. The target and the dry-run flag are read elsewhere, and left out here. */
export const messageRule = block(
  {
    ...Object.fromEntries(targetKinds.map((kind) => [kind, ignored])),
    validate_only: ignored,
    data,
    notification: block(content, { misplaced: misplacedIn.notification }),
    android: block(
      { ...androidDelivery, priority, notification: androidNotification({}) },
      { misplaced: misplacedIn.android },
    ),
    android_v2: androidV2,
    apns,
    webpush,
    ...fcmOptions(label),
    to: legacy,
    registration_ids: legacy,
    tokens: refused('is not a field: a message has one target, so give the tokens as the audience'),
    locales: refused("is only read in a campaign's message, where each row has a locale"),
  },
  {
    misplaced: misplacedIn.message,
    check(message, path) {
      if (isObject(message.android_v2) && message.android) refuse(path, 'has both android and android_v2; keep one');
    },
  },
);
