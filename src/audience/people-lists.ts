// Files that name those who must not be sent to, by their targets or their user ids: exclusion lists and opt-outs.

import { invalid } from '../contract/errors.js';
import { recipientsOf } from '../message/batch.js';
import type { Recipient } from '../message/recipient.js';
import { isRoundedBySpreadsheet } from '../message/user-id.js';
import { detach } from '../text/detach.js';
import { deliberateSkips } from './columns/columns.js';
import { holdsToken, maxSkippedChars } from './columns/targets.js';
import { quote, replacementCharacter } from './formats/text.js';
import { readAudience } from './read.js';
import type { FileColumns, ReadOptions } from './types.js';

const namesNobody = ['empty', 'null-word', 'blacklisted', 'footer'];

/** Some rows, and the first of them as `file:row`. */
export interface Places {
  count: number;
  at: string;
}

export interface PeopleLists {
  files: string[];
  /** For each of `files`, once the entries have been read. `target` is the column that they came from. */
  columns: FileColumns[];
  /** Each has the name in its `target`, even if that is a user id. */
  entries: AsyncIterable<Recipient[]>;
  /** The rows that gave no entry: those with a word such as `NULL` or `Total`, and those with only a user id beside it. */
  passedOver: { word?: Places; withUserId?: Places };
}

/** Whether an entry could be sent to. One that could not can only be a user id. */
export const mayBeTarget = ({ skip }: Recipient): boolean => !skip || deliberateSkips.includes(skip);

/** Why an entry can match nobody, although it was meant to. */
function faultOf(entry: Recipient): string | undefined {
  const name = entry.target;
  if (isRoundedBySpreadsheet(name))
    return `is ${quote(name)}, an id that a spreadsheet has rounded. Export the ids as text`;
  if (mayBeTarget(entry)) return undefined;
  if (entry.skip === 'several-lines') return 'takes in several lines. Look for a stray quote';
  if (name.includes(replacementCharacter)) return 'could not be decoded. Save it as UTF-8, or give its `encoding`';
  if (holdsToken(name)) return 'is not one token, so it names nobody. Put each token in a row of its own';
  return name.length >= maxSkippedChars ? `is no target, and has ${maxSkippedChars} characters or more` : undefined;
}

export function readPeopleLists(
  paths: string[],
  { preferred, ...options }: Pick<ReadOptions, 'column' | 'encoding' | 'keep'> & { preferred?: string },
): PeopleLists {
  const { files, columns, batches } = readAudience({ files: paths }, { ...options, idList: { preferred } });
  const passedOver: PeopleLists['passedOver'] = {};
  const placeOf = ({ file, row }: Recipient) => `${files[file]}:${row}`;

  function passOver(why: keyof typeof passedOver, row: Recipient): void {
    const places = passedOver[why] ?? { count: 0, at: placeOf(row) };
    places.count++;
    passedOver[why] = places;
  }

  function namesSomeone(row: Recipient): boolean {
    if (row.skip && namesNobody.includes(row.skip)) {
      if (row.userId !== undefined && row.userId !== row.target) passOver('withUserId', row);
      else if (row.skip !== 'empty') passOver('word', row);
      return false;
    }
    const fault = faultOf(row);
    if (fault) throw invalid(`${placeOf(row)} ${fault}`);
    return true;
  }

  async function* entries(): AsyncGenerator<Recipient[]> {
    for await (const batch of batches) {
      const rows = recipientsOf(batch).filter(namesSomeone);
      for (const row of rows) row.target = detach(row.target);
      yield rows;
    }
  }
  return { files, columns, entries: entries(), passedOver };
}
