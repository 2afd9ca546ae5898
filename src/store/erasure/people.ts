// Whom an erasure is for, and what is left of a row of theirs.
import { installationOf } from '../../message/recipient.js';
import { comparable, shapeOf } from '../../message/user-id.js';
import { nameDigestsOf, wordsOf } from '../people/hashed-names.js';
import { indexedDigestsOf } from '../people/lookup-index.js';
import { NameSet } from '../people/name-set.js';
import { hashRows, type RowDigests, rowsIn } from '../people/row-digests.js';
import type { Result, Row } from '../rows/row.js';

export interface Names {
  targets: readonly string[];
  userIds: readonly string[];
  /** Names in their hashed form. They match rows, and lead to none. */
  hashes?: readonly string[];
}

type Named = Pick<Row, 'kind' | 'target' | 'userId' | 'erased'>;

/** What stands between the punctuation of a filter or of an error message. */
const word = /[^\s,=<>!~|"'()]+/g;

/** Rows match as they do for an opt-out: by user id, by target, or by the device's other name. */
export class People implements Names {
  readonly targets: readonly string[];
  readonly userIds: readonly string[];
  readonly hashes: readonly string[];
  readonly #digests = new NameSet();
  #words: Set<string> | undefined;

  constructor(...lists: Names[]) {
    this.targets = [...new Set(lists.flatMap(({ targets }) => targets))];
    this.userIds = [...new Set(lists.flatMap(({ userIds }) => userIds))];
    this.hashes = lists.flatMap(({ hashes = [] }) => hashes);
    for (const { name, installation } of this.hashes.map(nameDigestsOf))
      this.#digests.addDigests(wordsOf(name), installation ? wordsOf(installation) : undefined);
    for (const target of this.targets) this.#digests.addTarget(target);
    for (const userId of this.userIds) this.#digests.addUserId(userId);
  }

  /** Every name of theirs, with the installation IDs that their tokens begin with. */
  get names(): string[] {
    return [
      ...new Set([...this.userIds, ...this.targets, ...this.targets.flatMap((one) => installationOf(one) ?? [])]),
    ];
  }

  /** What the lookup index has their rows under. */
  get indexedDigests(): number[] {
    return [...new Set([...this.userIds, ...this.targets].flatMap(indexedDigestsOf))];
  }

  slotsIn(digests: RowDigests): number[] {
    const slots: number[] = [];
    for (let slot = 0; slot < rowsIn(digests); slot++) if (this.#digests.has(digests, slot)) slots.push(slot);
    return slots;
  }

  /** Those of the items that are theirs. */
  among<Item>(items: readonly Item[], rowOf: (item: Item) => Named): Item[] {
    return this.slotsIn(hashRows(items.map(rowOf))).map((slot) => items[slot] as Item);
  }

  /** The rows, with theirs erased. */
  erasedFrom<R extends Named>(rows: readonly R[]): R[] {
    const theirs = new Set(this.slotsIn(hashRows(rows)));
    return rows.map((row, slot) => (theirs.has(slot) ? erasedRow(row) : row));
  }

  /** For free text, such as a filter. A number there is seldom a user id, unless the text `isOfIds`. */
  withoutNames(text: string, isOfIds = false): string {
    this.#words ??= new Set(this.names.map(comparable));
    const isName = (found: string) => this.#words?.has(comparable(found)) && (isOfIds || shapeOf(found) !== 'number');
    return text.replace(word, (found) => (isName(found) ? '[erased]' : found));
  }
}

/** FCM's answer, and a template's error, may quote the target or a value. */
export const withoutDetails = <T extends Pick<Result, 'detail' | 'body'>>({ detail, body, ...rest }: T) => rest;

/** It keeps its place, and what the counts need. */
export function erasedRow<R extends Named & Partial<Row>>(row: R): R {
  const { id, userId, otherUserIds, fields, message, zone, replaceKey, failure, ...rest } = row;
  return { ...rest, target: '', erased: true, failure: failure && withoutDetails(failure) } as R;
}
