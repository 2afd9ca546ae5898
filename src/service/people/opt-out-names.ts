// An opt-out or an erasure whose name is nobody's would be confirmed, and cover no one. Nothing later would show it.
import { quote, replacementCharacter } from '../../audience/formats/text.js';
import { invalid } from '../../contract/errors.js';
import { maxListItems } from '../../contract/kinds.js';
import { whoList } from '../../contract/suppressions.js';
import { optional } from '../../contract/values.js';
import { isRoundedBySpreadsheet } from '../../message/user-id.js';
import { digestOf, isNamed } from '../../store/people/digests.js';
import { findDigests } from '../../store/people/lookup-index.js';
import type { Scope } from '../../store/scope.js';
import { findUnindexed } from '../../store/singles/recipients.js';
import { findByKey } from './lookup/singles.js';

const severalNames = /[,;]|APA91b\S*\s/;
const inQuotes = /^=?["'‘“][^"']*["'’”]$/;

/** Why this could not be anyone's name, whatever the store holds. */
function damageIn(name: string): string | undefined {
  if (isRoundedBySpreadsheet(name)) return 'is an id that a spreadsheet has rounded. Export the ids as text';
  return name.includes(replacementCharacter) ? 'has a character that could not be decoded' : undefined;
}

function slipIn(name: string): string | undefined {
  if (inQuotes.test(name)) return 'has quotes around it. Give it without them';
  return severalNames.test(name) ? 'looks like several names. Give each by itself' : undefined;
}

/** Whether some stored row seems to have this name. */
async function isKnown(scope: Scope, name: string): Promise<boolean> {
  return (await findDigests(scope, [digestOf(name)])).length > 0 || (await findUnindexed(scope, name)).length > 0;
}

/** A lookup takes a key as well as a name, so it is easily given for one. In a list, it would be there by chance. */
async function keySlipIn(scope: Scope, name: string): Promise<string | undefined> {
  const recipient = (await findByKey(scope, name))?.recipient;
  if (!recipient || isNamed(recipient, name)) return undefined;
  return `is the key of a single send, not a person. That send was for ${JSON.stringify(recipient.userId ?? recipient.target)}`;
}

export function readNames(given: string[]): string[] {
  const who = optional('who', given, whoList.read);
  if (!who) throw invalid('who: must be a list of targets or user ids', { option: 'who' });
  if (who.length > maxListItems) throw invalid('who: give at most 100,000 at a time', { option: 'who' });
  return who;
}

/** Throws for the first name that is damaged, or that looks like a slip and that no stored row has. */
export async function checkNames(scope: Scope, names: readonly string[]): Promise<void> {
  const refusal = (name: string, why: string) => invalid(`who: ${quote(name)} ${why}`, { option: 'who' });
  for (const name of names) {
    const damage = damageIn(name);
    if (damage) throw refusal(name, damage);
    const slip = slipIn(name) ?? (names.length === 1 ? await keySlipIn(scope, name) : undefined);
    if (slip && !(await isKnown(scope, name))) throw refusal(name, slip);
  }
}
