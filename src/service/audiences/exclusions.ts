// Who must not be sent to: devices by their targets, and people by their user ids.
import { indexOfName, kindNamed } from '../../audience/columns/names.js';
import { holdsToken, minTokenChars } from '../../audience/columns/targets.js';
import { quote } from '../../audience/formats/text.js';
import { DigestSet, type FileColumns } from '../../audience/index.js';
import { mayBeTarget, type Places, readPeopleLists } from '../../audience/people-lists.js';
import { namedIdColumn } from '../../audience/values/fields.js';
import type { AudienceColumns } from '../../contract/drafts.js';
import { invalid } from '../../contract/errors.js';
import type { Target } from '../../contract/states.js';
import { areUnsure, type UserIds } from '../../contract/user-ids.js';
import { installationOf, type Recipient } from '../../message/recipient.js';
import { comparable, type Shape, shapeOf } from '../../message/user-id.js';
import type { CheckedRequest } from '../campaigns/request.js';
import { unsureIdsError } from '../people/unsure-ids.js';
import { identityOf } from './identity.js';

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
 * The entries of the exclusion files. Tokens are opaque, so an entry that is not plainly a target is held against both
 * a row's target and its id. Whether a list could match at all is known only once the audience has been read.
 */
export class Exclusions {
  readonly #targets = new DigestSet();
  readonly #installationsOfTokens = new DigestSet();
  readonly #ids = new DigestSet();
  readonly #lists: List[] = [];
  readonly #audienceShapes = new Set<Shape>();
  readonly #request: CheckedRequest;
  #hasFids = false;
  #hasMatched = false;
  /** A list that has a column of targets is read by that column alone. */
  #withoutTarget: Places | undefined;

  private constructor(request: CheckedRequest) {
    this.#request = request;
  }

  static async read(request: CheckedRequest): Promise<Exclusions> {
    const { exclude = [], encoding } = request;
    const exclusions = new Exclusions(request);
    const { files, columns, entries, passedOver } = readPeopleLists(exclude, {
      preferred: namedIdColumn(request),
      encoding,
    });
    const lists = exclusions.#lists;
    for await (const batch of entries) {
      for (const name of files.slice(lists.length)) lists.push({ name, hasTargets: false, ids: new Map() });
      for (const row of batch) exclusions.#add(row, lists[row.file] as List);
    }
    for (const [file, list] of lists.entries()) {
      list.idColumn = idColumnOf(columns[file]);
      list.isOfTargets = columns[file]?.target.some(kindNamed);
    }
    exclusions.#withoutTarget = passedOver.withUserId;
    return exclusions;
  }

  #add(row: Recipient, list: List): void {
    const isTarget = mayBeTarget(row);
    if (isTarget) this.#addTarget(row);
    list.hasTargets ||= isTarget && (row.kind === 'fid' || !mayBeId(row));
    if (isTarget && !mayBeId(row)) return;
    this.#ids.add(comparable(row.target));
    if (row.kind === 'fid') return;
    const shape = shapeOf(row.target);
    const entries = list.ids.get(shape) ?? { count: 0, at: `${list.name}:${row.row}` };
    entries.count++;
    list.ids.set(shape, entries);
  }

  #addTarget(row: Target): void {
    const installation = installationOf(row.target);
    this.#targets.add(identityOf(row));
    this.#hasFids ||= row.kind === 'fid';
    if (installation) this.#installationsOfTokens.add(installation);
  }

  has(row: Recipient): boolean {
    const isListed = (this.#ids.size > 0 && this.#hasId(row)) || this.#hasTarget(row) || this.#hasLongId(row);
    this.#hasMatched ||= isListed;
    return isListed;
  }

  #hasId(row: Recipient): boolean {
    if (row.kind === 'token' && mayBeId(row)) this.#audienceShapes.add(shapeOf(row.target));
    if (row.userId === undefined) return false;
    this.#audienceShapes.add(shapeOf(row.userId));
    return this.#ids.has(comparable(row.userId));
  }

  /** An id as long as a token has been read as one. */
  #hasLongId({ userId }: Recipient): boolean {
    return userId !== undefined && userId.length >= minTokenChars && this.#targets.has(userId);
  }

  #hasTarget(row: Target): boolean {
    if (this.#targets.has(identityOf(row))) return true;
    if (row.kind === 'fid') return this.#installationsOfTokens.has(row.target);
    const installation = this.#hasFids && installationOf(row.target);
    return installation ? this.#targets.has(installation) : false;
  }

  release(): void {
    this.#targets.release();
    this.#installationsOfTokens.release();
    this.#ids.release();
  }

  /** For when the audience has been read. Throws if a list could match nothing, or the wrong people. Returns warnings. */
  check(columns: AudienceColumns | undefined, userIds: UserIds): string[] {
    const warnings: string[] = [];
    const blank = this.#withoutTarget;
    if (blank)
      warnings.push(`Exclusions that have an id and no target exclude nobody: ${blank.count}, first at ${blank.at}.`);
    for (const list of this.#lists) {
      const isIdList = !list.hasTargets && list.ids.size > 0;
      if (isIdList && columns && this.#request.idColumn === undefined) checkSameColumn(list, columns, userIds);
      const unmatchable = [...list.ids].flatMap(([shape, entries]) => (this.#audienceShapes.has(shape) ? [] : entries));
      const [first] = unmatchable;
      const mayMissPeople = userIds.kind === 'damaged' ? list.ids.size > 0 : first !== undefined;
      if (mayMissPeople && !list.isOfTargets && areUnsure(userIds))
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
    if (!this.#hasMatched) warnings.push('The exclusions match nobody in this audience.');
    return warnings;
  }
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
