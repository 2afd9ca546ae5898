// Who must not be sent to: devices by their targets, and people by their user ids.

import { indexOfName, kindNamed } from '../../../audience/columns/names.js';
import { holdsToken } from '../../../audience/columns/targets.js';
import { quote } from '../../../audience/formats/text.js';
import type { FileColumns } from '../../../audience/index.js';
import { mayBeTarget, type Places, readPeopleLists } from '../../../audience/people-lists.js';
import { namedIdColumn } from '../../../audience/values/fields.js';
import type { AudienceColumns } from '../../../contract/drafts.js';
import { invalid, PushpaceError } from '../../../contract/errors.js';
import type { Target } from '../../../contract/states.js';
import { areUnsure, type UserIds } from '../../../contract/user-ids.js';
import type { Batch } from '../../../message/batch.js';
import type { Recipient } from '../../../message/recipient.js';
import { type Shape, shapeOf } from '../../../message/user-id.js';
import { NameSet } from '../../../store/people/name-set.js';
import { type RowDigests, rowsIn } from '../../../store/people/row-digests.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { areUnusable, unsureIdsError } from '../../people/unsure-ids.js';
import type { ReaderHost } from '../reader/host.js';

/** What one file lists. */
interface List {
  name: string;
  /** The column that its entries come from, if that is not one of targets. */
  idColumn?: string;
  /** The name of that column says that it holds targets. */
  isOfTargets?: boolean;
  hasTargets: boolean;
  /** Its entries that may be ids. */
  ids: Map<Shape, Places>;
}

/**
 * The entries of the exclusion files, and whom the excluded campaigns reach. Tokens are opaque, so an entry is held against
 * both a row's target and its user id. Whether a list could match at all is known only once the audience has been read.
 */
export class Exclusions {
  readonly #listed = new NameSet();
  readonly #reached = new NameSet();
  readonly #lists: List[] = [];
  /** The shapes of the lists' ids that no row has had so far. */
  readonly #unseenShapes = new Set<Shape>();
  readonly #request: CheckedRequest;
  #hasMatched = false;
  #hasReachedPeople = false;
  /** The audience has made-up tokens, so an entry that looks like an id may be one of those. */
  #hasShortTokens = false;
  /** A list that has a column of targets is read by that column alone. */
  #withoutTarget: Places | undefined;

  private constructor(request: CheckedRequest) {
    this.#request = request;
  }

  /** Nothing if the request excludes nobody. */
  static async read(request: CheckedRequest, host: ReaderHost): Promise<Exclusions | undefined> {
    const { exclude = [], excludeCampaigns = [] } = request;
    if (exclude.length + excludeCampaigns.length === 0) return undefined;
    const exclusions = new Exclusions(request);
    if (exclude.length > 0) await exclusions.#readLists(exclude).catch(blameLists);
    for (let reached = await host.pullReached(); reached; reached = await host.pullReached())
      for (let slot = 0; slot < rowsIn(reached); slot++) exclusions.#reached.addRow(reached, slot);
    exclusions.#hasReachedPeople = exclusions.#reached.hasPeople;
    return exclusions;
  }

  async #readLists(exclude: string[]): Promise<void> {
    const { files, columns, entries, passedOver } = readPeopleLists(exclude, {
      preferred: namedIdColumn(this.#request),
      encoding: this.#request.encoding,
    });
    const lists = this.#lists;
    for await (const batch of entries) {
      for (const name of files.slice(lists.length)) lists.push({ name, hasTargets: false, ids: new Map() });
      for (const row of batch) this.#add(row, lists[row.file] as List);
    }
    for (const [file, list] of lists.entries()) {
      list.idColumn = idColumnOf(columns[file]);
      list.isOfTargets = columns[file]?.target.some(kindNamed);
    }
    this.#withoutTarget = passedOver.withUserId;
  }

  #add(row: Recipient, list: List): void {
    const isTarget = mayBeTarget(row);
    if (isTarget) this.#listed.addTarget(row.target);
    this.#listed.addUserId(row.target);
    list.hasTargets ||= isTarget && (row.kind === 'fid' || !mayBeId(row));
    if ((isTarget && !mayBeId(row)) || row.kind === 'fid') return;
    const shape = shapeOf(row.target);
    const entries = list.ids.get(shape) ?? { count: 0, at: `${list.name}:${row.row}` };
    entries.count++;
    list.ids.set(shape, entries);
    this.#unseenShapes.add(shape);
  }

  has(digests: RowDigests, slot: number, otherUserIds?: readonly string[]): boolean {
    const isListed = this.#listed.has(digests, slot) || hasAny(this.#listed, otherUserIds);
    this.#hasMatched ||= isListed;
    return isListed || this.#reached.has(digests, slot) || hasAny(this.#reached, otherUserIds);
  }

  /** Learns what the audience's ids are like. A saved audience's rows may come without their targets. */
  notice({ size, columns: { kind, target, userId, skip } }: Batch): void {
    for (let slot = 0; slot < size && this.#unseenShapes.size > 0; slot++) {
      if (skip?.[slot]) continue;
      const token = kind?.[slot] === 'token' ? target?.[slot] : undefined;
      if (token && mayBeId({ kind: 'token', target: token })) {
        this.#hasShortTokens = true;
        this.#unseenShapes.delete(shapeOf(token));
      }
      if (userId?.[slot] !== undefined) this.#unseenShapes.delete(shapeOf(userId[slot] as string));
    }
  }

  release(): void {
    this.#listed.release();
    this.#reached.release();
  }

  /** For when the audience has been read. Throws if a list could match nothing, or the wrong people. Returns warnings. */
  check(columns: AudienceColumns | undefined, userIds: UserIds): string[] {
    if (this.#hasReachedPeople && areUnusable(userIds))
      throw unsureIdsError('The people whom the excluded campaigns reach cannot be found', userIds);
    const warnings: string[] = [];
    const blank = this.#withoutTarget;
    if (blank)
      warnings.push(`Exclusions that have an id and no target exclude nobody: ${blank.count}, first at ${blank.at}.`);
    for (const list of this.#lists) {
      const isIdList = !list.hasTargets && list.ids.size > 0;
      if (isIdList && columns && this.#request.idColumn === undefined) checkSameColumn(list, columns, userIds);
      const unmatchable = [...list.ids].flatMap(([shape, entries]) => (this.#unseenShapes.has(shape) ? entries : []));
      const [first] = unmatchable;
      const mayListTokens = list.isOfTargets || (this.#hasShortTokens && !first && list.idColumn === undefined);
      if (list.ids.size > 0 && !mayListTokens && areUnsure(userIds))
        throw unsureIdsError(`The ids in ${list.name} could exclude nobody, or the wrong people`, userIds, {
          mayHaveNone: list.hasTargets,
        });
      if (!first) continue;
      if (isIdList && unmatchable.length === list.ids.size)
        throw invalid(
          `${list.name} lists no FCM target, and nothing like the ids of this audience's rows, so it would exclude nobody. List tokens, or name the audience's column of these ids with \`idColumn\``,
          { option: 'exclude' },
        );
      const count = unmatchable.reduce((sum, entries) => sum + entries.count, 0);
      warnings.push(
        `Exclusions that are neither FCM targets nor like the rows' ids exclude nobody: ${count}, first at ${first.at}.`,
      );
    }
    if (this.#request.exclude?.length && !this.#hasMatched)
      warnings.push('The exclusions match nobody in this audience.');
    return warnings;
  }
}

const hasAny = (names: NameSet, userIds: readonly string[] | undefined) =>
  userIds?.some((userId) => names.hasUserId(userId)) ?? false;

/** The reader's way on is `column`, which is the audience's, and so would not help with a list. */
function blameLists(error: unknown): never {
  if (!(error instanceof PushpaceError) || error.code !== 'invalid-input') throw error;
  const remedy = 'Give the list one column, of tokens or of user ids.';
  const message = error.option === 'column' ? error.message.replace(/\w+ one with `column`.*$/, remedy) : error.message;
  throw invalid(message, { cause: error, option: error.option === 'encoding' ? 'encoding' : 'exclude' });
}

/** Some generated ids have the shape of an installation ID, so only a real token or a broadcast is surely none. */
const mayBeId = ({ kind, target }: Target) => (kind === 'token' && !holdsToken(target)) || kind === 'fid';

function idColumnOf(columns: FileColumns | undefined): string | undefined {
  const [name] = columns?.target ?? [];
  // A column with no heading is known by its number.
  return name === undefined || /^\d+$/.test(name) || kindNamed(name) ? undefined : name;
}

/** A device's `id` and its `user_id` may both count from 1, and matching the wrong one leaves out the wrong people. */
function checkSameColumn({ name, idColumn }: List, { all }: AudienceColumns, userIds: UserIds): void {
  const sameName = idColumn === undefined ? undefined : all[indexOfName(all, idColumn)];
  if (sameName === undefined || ('columns' in userIds && userIds.columns.includes(sameName))) return;
  throw invalid(
    `${name} lists people by ${quote(sameName)}, which is not this audience's column of user ids. Read the audience with \`idColumn: ${sameName}\``,
    { option: 'idColumn' },
  );
}
