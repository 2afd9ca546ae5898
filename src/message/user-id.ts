// Exports spell one user id in several ways. Exclusion lists, opt-outs and lookups all compare ids by this one rule.

/** Ids of different shapes can never be equal. */
const shapes = {
  number: /^\d+(\.0)?$/,
  address: /^\S+@\S+$/,
  uuid: /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i,
  phone: /^\+\d[\d ()-]+$/,
};
export type Shape = keyof typeof shapes | 'other';
const shapeNames = Object.keys(shapes) as (keyof typeof shapes)[];
export const shapeOf = (id: string): Shape => shapeNames.find((name) => shapes[name].test(id)) ?? 'other';

/** As in `1.23457E+17`. Its last digits are lost, so it matches nobody. */
export const isRoundedBySpreadsheet = (id: string): boolean => /^\d[.,]\d+E\+\d+$/i.test(id);

const uuidChars = 36;
const topicPrefix = '/topics/';
const tokenOrFid = /APA91b|^[\w:-]{100,}$|^(?=.*[A-Z])[c-f][\w-]{21}$/;

/** Whether a name that may be a target or a user id is surely a target. Tokens are opaque, so a short one is not. */
export const isPlainlyTarget = (name: string): boolean => name.startsWith(topicPrefix) || tokenOrFid.test(name);

const beyondLatin1 = /[\u0100-\uffff]/;

/** Every token of an audience passes through here, so a cheap test comes before each pattern. */
export const ignoresCase = (name: string): boolean =>
  (name.length === uuidChars && shapes.uuid.test(name)) || (name.includes('@') && shapes.address.test(name));

/**
 * Exports differ in the case of addresses and UUIDs, and pandas writes a whole number beside a null as `12.0`.
 * Padding, decomposed accents and a topic's prefix make no difference either. A token stays as it is.
 */
export function comparable(given: string): string {
  const trimmed = given.startsWith(topicPrefix) ? given.slice(topicPrefix.length) : given.trim();
  const name = beyondLatin1.test(trimmed) ? trimmed.normalize() : trimmed;
  if (ignoresCase(name)) return name.toLowerCase();
  return name.endsWith('.0') && shapes.number.test(name) ? name.slice(0, -2) : name;
}
