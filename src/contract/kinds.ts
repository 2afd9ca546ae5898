// The kinds of value that options and arguments have.

import type { Kind } from './declare.js';
import { type Duration, parseDurationMs } from './duration.js';
import { invalid } from './errors.js';
import { readLane, readName, readRate, readSpanMs } from './readers.js';
import { type Lane, lanes } from './states.js';
import * as read from './values.js';

const string = { type: 'string' };

/** Text, as `reader` checks and converts it. */
export function textOf<Checked>(reader: read.Reader<Checked>): Kind<string, Checked> {
  return { schema: string, read: reader };
}

export function number(reader: read.Reader<number>): Kind<number, number> {
  return { schema: { type: 'number' }, read: reader, toJson: reader };
}

export function wholeNumber(minimum: number, maximum: number): Kind<number, number> {
  return { ...number(read.wholeNumberIn(minimum, maximum)), schema: { type: 'integer', minimum, maximum } };
}

export function choice<const Choice extends string>(choices: readonly Choice[]): Kind<Choice, Choice> {
  return { schema: { ...string, enum: choices }, read: read.oneOf(choices), toJson: read.oneOf(choices) };
}

/** One item alone counts as a list. */
export function list<Given, Checked>(item: Kind<Given, Checked>, maxItems?: number): Kind<Given[], Checked[]> {
  return {
    schema: { type: 'array', items: item.schema, maxItems },
    read: (value) => [value].flat().map(item.read),
    toJson: (value) => ([value].flat() as Given[]).map((one) => item.toJson?.(one) ?? one),
  };
}

export function orNull<Given, Checked>(kind: Kind<Given, Checked>): Kind<Given | null, Checked> {
  return { ...kind, schema: { ...kind.schema, type: [kind.schema.type, 'null'] } };
}

/** The schema of an object with these fields and no others. */
export function objectSchema(properties: Record<string, object>, required: string[] = []) {
  return { type: 'object', properties, required, additionalProperties: false };
}

/** One of the schemas that the OpenAPI document takes from the types of that name. */
export const namedSchema = (name: string) => ({ $ref: `#/components/schemas/${name}` });

export const message = {
  schema: {},
  documentedAs: namedSchema('Message'),
  help: "FCM's JSON, or the Node Admin SDK's shape",
};

export const text = textOf(read.text);
/** What a user calls a campaign or a saved audience. */
export const name = textOf(readName);
/** A target, a user id or a send key. The limit is that of a token. */
export const who = textOf((value) => {
  const given = read.text(Number.isSafeInteger(value) ? String(value) : value);
  if (/^[^\p{Cc}\p{Cs}]{1,4096}$/u.test(given)) return given;
  throw invalid('must have at most 4,096 characters, and no control character');
});
/** Checked, it is in lower case, so that `Offers` cannot get round an opt-out of `offers`. */
export const category = textOf((value) => readName(value).toLowerCase());
export const flag: Kind<boolean, boolean> = { schema: { type: 'boolean' }, read: read.flag, toJson: read.flag };
/** Requests a second. */
export const rate = number(readRate);
/** Checked, it is the lane's index. */
export const lane: Kind<Lane, number> = { ...choice(lanes), read: readLane };
/** Checked, it is milliseconds. */
export const span: Kind<Duration, number> = textOf(readSpanMs);
/** How long something is kept. Checked, it is milliseconds. */
export const keepTime: Kind<Duration, number> = textOf((value) => {
  const ms = Math.round(parseDurationMs(value));
  if (ms < 1000 || ms > 3650 * 24 * 60 * 60_000) throw invalid('must be from 1s to 3650d');
  return ms;
});
export const unixMs = number(read.numberIn(0, Number.MAX_SAFE_INTEGER));

/** A time with no offset is the caller's own, and a server may be in another zone. */
export const isoTime = (time: string | Date) => new Date(read.instantMs(time)).toISOString();
/** Checked, it is Unix milliseconds. */
export const instant: Kind<string | Date, number> = { schema: string, read: read.instantMs, toJson: isoTime };

/** Checked, it is minutes since midnight. */
export const localTime = textOf(read.localTime);

export const hoursOfDay = textOf((value) => {
  const [from, to, extra] = String(value).split(/[-–]/);
  if (to === undefined || extra !== undefined) throw invalid('write it like 22:00-08:00');
  return { fromMinute: read.minuteOfDay(from), toMinute: read.minuteOfDay(to) };
});

/** `100..200`, `100..`, `..200`, or one number for exactly that many. */
export const countRange = textOf((value) => {
  const [, from, dots, to] = /^(\d+)?(\.\.)?(\d+)?$/.exec(String(value).replace(/[_,]/g, '')) ?? [];
  const min = Number(from ?? 0);
  const max = dots ? Number(to ?? Number.POSITIVE_INFINITY) : min;
  if ((from ?? to) === undefined || min > max) throw invalid('write it like 90000..110000, 90000.. or ..110000');
  return { min, max };
});

/** The most tokens or keys in one request. */
export const maxListItems = 100_000;

/** An idempotency key or a replace key. */
export const key = textOf((value) => {
  if (typeof value === 'string' && value !== '' && value.length <= 1024) return value;
  throw invalid('must be text of 1 to 1,024 characters');
});
