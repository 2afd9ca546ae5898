import { targetKinds } from './recipient.js';
import {
  anyJson,
  type Field,
  flag,
  isObject,
  type JsonObject,
  kindOf,
  listOf,
  mapOf,
  matching,
  neverText,
  numeric,
  objectOf,
  type Rule,
  refuse,
  text,
} from './rules.js';

/** The longest that FCM keeps a message: 28 days. */
export const maxLifetimeSeconds = 2_419_200;

type Check = (object: JsonObject, path: string) => void;

/** A rule, alone or with the name to send in place of the one given. */
type Table = Record<string, Rule | [name: string, rule: Rule]>;

const camelCase = (name: string) => name.replace(/[_-](.)/g, (_, letter: string) => letter.toUpperCase());

/** Each field is also taken in camelCase, as the Admin SDK and FCM's discovery document spell it. */
function block(table: Table, check?: Check): Rule {
  const fields = new Map<string, Field>();
  for (const [key, entry] of Object.entries(table)) {
    const [name, rule] = Array.isArray(entry) ? entry : [key, entry];
    fields.set(key, { name, rule }).set(camelCase(key), { name, rule });
  }
  return objectOf(fields, check);
}

/** FCM takes either spelling and the Admin SDK renames neither, so these go out as they were written. */
const asWritten = (name: string, rule: Rule): Table => ({ [name]: rule, [camelCase(name)]: rule });

const either =
  (forText: Rule, forRest: Rule): Rule =>
  (value, path, walk) =>
    (typeof value === 'string' ? forText : forRest)(value, path, walk);

const refused = (problem: string) => neverText((_, path) => refuse(path, problem));

const ignored = neverText(() => undefined);
const texts = listOf(text);
const url = matching(/^https?:\/\/[^\s/]/i, 'a URL that starts with https://');
const fraction = numeric((value) => value >= 0 && value <= 1, 'a number from 0 to 1');
const count = numeric((value) => Number.isInteger(value) && Math.abs(value) < 2 ** 31, 'a whole number');

const duration: Rule = (value, path) => {
  if (typeof value === 'string' && /^\d{1,12}(\.\d{1,9})?s$/.test(value)) return value;
  if (typeof value !== 'number' || !(value >= 0 && value < 1e15)) {
    return refuse(path, 'must be seconds as a string such as "3600s", or milliseconds as a number, and not negative');
  }
  const seconds = Math.floor(value / 1000);
  const nanos = Math.floor((value - seconds * 1000) * 1e6);
  return nanos > 0 ? `${seconds}.${String(nanos).padStart(9, '0')}s` : `${seconds}s`;
};

const ttl: Rule = (value, path, walk) => {
  const seconds = duration(value, path, walk) as string;
  return Number.parseInt(seconds, 10) <= maxLifetimeSeconds ? seconds : refuse(path, 'must be at most 28 days');
};

const timestamp: Rule = (value, path) => {
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  const wellFormed = typeof value === 'string' && /^\d{4}-\d\d-\d\dT[\d:]{8}(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/.test(value);
  if (wellFormed && !Number.isNaN(Date.parse(value))) return value;
  return refuse(path, 'must be a Date, or a time with its zone such as "2030-01-31T09:00:00Z"');
};

/** An enumeration in any case, sent in upper case. `unset` is FCM's name for its default. */
function oneOf(words: string[], unset: string, prefix = ''): Rule {
  const names = new Map([[unset, unset]]);
  for (const word of words) {
    const name = prefix + word.toUpperCase();
    names.set(name, name).set(word.toUpperCase(), name);
  }
  return (value, path) =>
    (typeof value === 'string' && names.get(value.toUpperCase())) || refuse(path, `must be one of ${words.join(', ')}`);
}

const priority: Rule = (value, path) => {
  if (value === 'high' || value === 'normal' || value === 'HIGH' || value === 'NORMAL') return value;
  return typeof value === 'string' && /^(high|normal)$/i.test(value)
    ? value.toLowerCase()
    : refuse(path, 'must be high or normal');
};

const hexColor: Rule = (value, path) => {
  if (!/^#([\da-f]{6}|[\da-f]{8})$/i.test(String(value))) refuse(path, 'must be a colour as #RRGGBB or #RRGGBBAA');
  const [red, green, blue, alpha = 1] = Array.from(Buffer.from(String(value).slice(1), 'hex'), (byte) => byte / 255);
  return { red, green, blue, alpha };
};

const dataValue: Rule = (value, path) =>
  typeof value === 'string' ? value : refuse(path, `must be a string, not ${kindOf(value)}: FCM takes only text here`);
const reservedKey = refused('is a key that FCM reserves; rename it');
const reservedKeys = /^(from$|message_type$|gcm$|google\.|gcm\.notification\.)/;
const data = mapOf((key) => (reservedKeys.test(key) ? reservedKey : dataValue));

function headers(known: Record<string, Rule>): Rule {
  const rules = new Map(Object.entries(known));
  return mapOf((name) => rules.get(name.toLowerCase()) ?? dataValue);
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
  requires('color', 'light_on_duration', 'light_off_duration'),
);

const androidNotification = block(
  {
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
  },
  argsNeedKeys('body_loc_key', 'title_loc_key'),
);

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
    remote_notification: block({ notification: androidNotification }),
    background_sync: block({}),
  },
  (config, path) => {
    if (!config.remote_notification === !config.background_sync) {
      refuse(path, 'must have exactly one of remote_notification and background_sync');
    }
  },
);

/** APNs wants 1 for true, and no key at all for false. */
const appleFlag: Rule = (value, path, walk) => {
  if (value === 1 || value === '1') return 1;
  return value !== 0 && value !== '0' && value !== '' && flag(value, path, walk) ? 1 : undefined;
};

const alert = block(
  {
    title: text,
    subtitle: text,
    body: text,
    'loc-key': text,
    'loc-args': listOf(anyJson),
    'title-loc-key': text,
    'title-loc-args': listOf(anyJson),
    'subtitle-loc-key': text,
    'subtitle-loc-args': listOf(anyJson),
    'action-loc-key': text,
    'launch-image': text,
  },
  argsNeedKeys('loc-key', 'title-loc-key', 'subtitle-loc-key'),
);

const aps = block({
  alert: either(text, alert),
  sound: either(text, block({ name: text, volume: fraction, critical: appleFlag }, requires('name'))),
  badge: count,
  'content-available': appleFlag,
  'mutable-content': appleFlag,
  'thread-id': text,
});

const apns = block({
  headers: headers({
    'apns-collapse-id': collapseId,
    'apns-expiration': matching(/^\d{1,15}$/, 'a string of whole seconds since 1970, such as "1893456000"'),
  }),
  payload: block({ aps }),
  live_activity_token: text,
  ...fcmOptions(label, image),
});

const webpush = block({
  headers: headers({ ttl: matching(/^\d{1,15}$/, 'a string of whole seconds, such as "3600"') }),
  data: mapOf(() => dataValue),
  notification: block({}),
  ...fcmOptions(label, { link: text }),
});

const legacy = refused("belongs to FCM's retired legacy API; name one token, fid, topic or condition");

/** A whole message. The target and the dry-run flag are read elsewhere, and left out here. */
export const messageRule = block(
  {
    ...Object.fromEntries(targetKinds.map((kind) => [kind, ignored])),
    validate_only: ignored,
    data,
    notification: block(content),
    android: block({ ...androidDelivery, priority, notification: androidNotification }),
    android_v2: androidV2,
    apns,
    webpush,
    ...fcmOptions(label),
    to: legacy,
    registration_ids: legacy,
    tokens: refused('is not a field: a message has one target, so give the tokens as the audience'),
    locales: refused("is only read in a campaign's message, where each row has a locale"),
  },
  (message, path) => {
    if (isObject(message.android_v2) && message.android) refuse(path, 'has both android and android_v2; keep one');
  },
);
