// Turns a table of fields into the rule for one block of a message.
import { distance } from 'fastest-levenshtein';
import {
  type Field,
  neverText,
  type ObjectOptions,
  objectOf,
  printable,
  type Rule,
  refuse,
  refuseSlip,
} from './rules.js';

export type Check = NonNullable<ObjectOptions['check']>;

/** For each field a rule, alone or with the name to send in place of the one given. */
export type Table = Record<string, Rule | [name: string, rule: Rule]>;

interface BlockOptions {
  check?: Check;
  /** Fields that belong elsewhere, each with its right place. */
  misplaced?: Record<string, string>;
}

/** A name is suggested only if at most this share of its letters differ. */
const maxMisspeltShare = 0.4;

export const camelCase = (name: string) => name.replace(/[_-](.)/g, (_, letter: string) => letter.toUpperCase());

const refusals = new WeakSet<Table[string]>();

/** The rule for a field that may never be given. */
export function refused(problem: string): Rule {
  const rule = neverText((_, path) => refuse(path, problem));
  refusals.add(rule);
  return rule;
}

/** Each field is also taken in camelCase, as the Admin SDK and FCM's discovery document spell it. */
function fieldsOf(table: Table): Map<string, Field> {
  const fields = new Map<string, Field>();
  for (const [key, entry] of Object.entries(table)) {
    const [name, rule] = Array.isArray(entry) ? entry : [key, entry];
    fields.set(key, { name, rule });
    fields.set(camelCase(key), { name, rule });
  }
  return fields;
}

function nearestName(key: string, table: Table): string | undefined {
  const [nearest] = Object.entries(table)
    .filter(([, entry]) => !refusals.has(entry))
    .map(([name]) => ({ name, edits: distance(key.slice(0, 100).toLowerCase(), name.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits);
  return nearest && nearest.edits <= Math.ceil(nearest.name.length * maxMisspeltShare) ? nearest.name : undefined;
}

/** A block whose fields FCM defines. An unknown one passes with a warning, since FCM may have added it. */
export function block(table: Table, { check, misplaced = {} }: BlockOptions = {}): Rule {
  const homes = Object.entries(misplaced).map(([name, home]) => [name, refused(`is misplaced; it belongs in ${home}`)]);
  const warningFor = (key: string, path: string) => {
    const nearest = nearestName(key, table);
    const warning = `${printable(`${path}.${key}`)} is not a known field. Unless FCM has added it, FCM will refuse every request.`;
    return nearest ? `${warning} Did you mean "${nearest}"?` : warning;
  };
  return objectOf(fieldsOf({ ...Object.fromEntries(homes), ...table }), { check, warningFor });
}

/** Apple and browsers ignore a key that is one of these names in another case or with other punctuation. */
export function spellingCheck(names: string[]): Check {
  const letters = (name: string) => name.toLowerCase().replace(/[-_ ]/g, '');
  const namesByLetters = new Map(names.map((name) => [letters(name), name]));
  return (object, path, walk) => {
    for (const key of Object.keys(object)) {
      const name = namesByLetters.get(letters(key));
      if (name && !(name in object)) refuseSlip(`${path}.${key}`, `would be ignored; write it as "${name}"`, walk);
    }
  };
}

interface OpenBlockOptions {
  check?: Check;
  /** Further keys that the platform reads, whose values pass as they are. */
  unchecked?: string[];
}

/** A block that FCM hands on to Apple or the browser, in which any other key is the user's own. */
export function openBlock(table: Table, { check, unchecked = [] }: OpenBlockOptions = {}): Rule {
  const checkSpelling = spellingCheck([...Object.keys(table), ...unchecked]);
  return objectOf(fieldsOf(table), {
    check(...given) {
      checkSpelling(...given);
      check?.(...given);
    },
  });
}
