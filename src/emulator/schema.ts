import { type Reply, schemaError } from './answers.js';

export type Json = Record<string, unknown>;
type Check = (value: unknown, path: string) => Reply | undefined;

export const isObject = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function wrongValue(path: string, type: string, value: unknown): Reply {
  const shown = typeof value === 'object' ? 'Starting an object or list on a scalar field' : JSON.stringify(value);
  return schemaError(path, `Invalid value at '${path}' (${type}), ${shown.slice(0, 200)}`);
}

const scalar =
  (type: string, fits: (value: unknown) => boolean): Check =>
  (value, path) =>
    fits(value) ? undefined : wrongValue(path, type, value);

const isNumeric = (value: unknown) =>
  typeof value === 'number' || (typeof value === 'string' && value !== '' && Number.isFinite(Number(value)));
const wellKnown = (name: string, pattern: RegExp) =>
  scalar(`type.googleapis.com/google.protobuf.${name}`, (value) => typeof value === 'string' && pattern.test(value));

const text = scalar('TYPE_STRING', (value) => typeof value === 'string');
const flag = scalar('TYPE_BOOL', (value) => typeof value === 'boolean' || value === 'true' || value === 'false');
const float = scalar('TYPE_FLOAT', isNumeric);
const integer = scalar('TYPE_INT32', (value) => isNumeric(value) && Number.isInteger(Number(value)));
const duration = wellKnown('Duration', /^-?\d+(\.\d{1,9})?s$/);
const timestamp = wellKnown('Timestamp', /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/);
const freeForm = scalar('type.googleapis.com/google.protobuf.Struct', isObject);
const oneOf = (...names: string[]) =>
  scalar('TYPE_ENUM', (value) => (typeof value === 'string' ? names.includes(value.toUpperCase()) : isNumeric(value)));

const listOf =
  (check: Check): Check =>
  (value, path) =>
    (Array.isArray(value) ? value : [value]).map((item, index) => check(item, `${path}[${index}]`)).find(Boolean);

const textMap: Check = (value, path) => {
  if (!isObject(value)) return wrongValue(path, 'Map', value);
  let index = 0;
  for (const key in value) {
    if (typeof value[key] !== 'string') return wrongValue(`${path}[${index}].value`, 'TYPE_STRING', value[key]);
    index++;
  }
  return undefined;
};

/** Takes both spellings of each field, as Google's JSON layer does. A null is an absent field. */
function fields(shape: Record<string, Check>): Check {
  const known = new Map<string, { name: string; check: Check }>();
  for (const [name, check] of Object.entries(shape)) {
    const camelCase = name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    known.set(name, { name, check });
    known.set(camelCase, { name, check });
  }
  return (value, path) => {
    if (!isObject(value)) return wrongValue(path, 'TYPE_MESSAGE', value);
    for (const key in value) {
      const field = known.get(key);
      if (!field) {
        const where = path && ` at '${path}'`;
        const name = JSON.stringify(key.slice(0, 200));
        return schemaError(path, `Invalid JSON payload received. Unknown name ${name}${where}: Cannot find field.`);
      }
      const refusal =
        value[key] == null ? undefined : field.check(value[key], path ? `${path}.${field.name}` : field.name);
      if (refusal) return refusal;
    }
    return undefined;
  };
}

const all = (check: Check, names: string) => Object.fromEntries(names.split(' ').map((name) => [name, check]));

const androidNotification = fields({
  ...all(text, 'title body icon color sound tag click_action body_loc_key title_loc_key channel_id ticker image'),
  ...all(flag, 'sticky local_only default_sound default_vibrate_timings default_light_settings'),
  ...all(listOf(text), 'body_loc_args title_loc_args'),
  bypass_proxy_notification: flag,
  event_time: timestamp,
  notification_count: integer,
  notification_priority: oneOf(...['UNSPECIFIED', 'MIN', 'LOW', 'DEFAULT', 'HIGH', 'MAX'].map((n) => `PRIORITY_${n}`)),
  proxy: oneOf('PROXY_UNSPECIFIED', 'ALLOW', 'DENY', 'IF_PRIORITY_LOWERED'),
  visibility: oneOf('VISIBILITY_UNSPECIFIED', 'PRIVATE', 'PUBLIC', 'SECRET'),
  vibrate_timings: listOf(duration),
  light_settings: fields({
    color: fields(all(float, 'red green blue alpha')),
    ...all(duration, 'light_on_duration light_off_duration'),
  }),
});

const androidShared = {
  ...all(text, 'collapse_key restricted_package_name'),
  ...all(flag, 'direct_boot_ok bandwidth_constrained_ok restricted_satellite_ok'),
  ttl: duration,
  data: textMap,
  fcm_options: fields({ analytics_label: text }),
};

const request = fields({
  validate_only: flag,
  message: fields({
    ...all(text, 'name token fid topic condition'),
    data: textMap,
    notification: fields(all(text, 'title body image')),
    fcm_options: fields({ analytics_label: text }),
    android: fields({ ...androidShared, priority: oneOf('NORMAL', 'HIGH'), notification: androidNotification }),
    // The inside of these two blocks is in preview and still moves.
    android_v2: fields({ ...androidShared, ...all(freeForm, 'remote_notification background_sync') }),
    apns: fields({
      headers: textMap,
      payload: freeForm,
      live_activity_token: text,
      fcm_options: fields(all(text, 'analytics_label image')),
    }),
    webpush: fields({
      ...all(textMap, 'headers data'),
      notification: freeForm,
      fcm_options: fields(all(text, 'analytics_label link')),
    }),
  }),
});

/** Refuses a request body whose names or types are not those of FCM's schema. */
export const checkSchema = (body: unknown): Reply | undefined => request(body, '');
