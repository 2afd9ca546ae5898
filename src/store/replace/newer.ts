// Which rows a newer message has overtaken.

import { sql } from 'kysely';
import { readResults } from '../campaigns/results.js';
import { breathe, slices } from '../database.js';
import { DeviceFinder } from '../people/device-finder.js';
import { hashRows, pickRowDigests } from '../people/row-digests.js';
import { type Address, blockSize, type Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { keyAtDevice, keyDigest, type ReplaceTerms } from './keys.js';
import { RecentlyUsed } from './recently-used.js';
import { readStarts, type Starts } from './starts.js';

export interface Item {
  readonly row: Row;
  readonly address: Address;
}

interface Rival {
  campaign: number;
  audience: number;
  unapproved: number;
  corrects: number | null;
  /** The store's time or, if it was cancelled, the time of that. What was to start later supersedes nothing. */
  reachedMs: number;
}

const blocksPerRead = 16;

const unsettled = 0;
const reached = 1;
const missed = 2;

/** It keeps what it has read of newer campaigns, for as long as it is asked about them. */
export class NewerMessages {
  /** By audience. */
  readonly #finders = new RecentlyUsed<number, DeviceFinder>();
  /** By campaign and block, what became of each slot. */
  readonly #endings = new RecentlyUsed<string, Uint8Array>();
  /** By campaign. */
  readonly #starts = new RecentlyUsed<number, Starts>();
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  age(): void {
    this.#finders.age();
    this.#endings.age();
    this.#starts.age();
  }

  /** The single sends for whose devices a later campaign with their key has started. A later single send withdraws them. */
  async amongSingles<T extends Item>(items: readonly T[]): Promise<T[]> {
    const overtaken: T[][] = [];
    for (const keys of slices([...new Set(items.flatMap(({ row }) => row.replaceKey ?? []))])) {
      for (const rival of await this.#campaigns().where('replace_key', 'in', keys).execute()) {
        const older = items.filter(
          ({ row }) => row.replaceKey === rival.replace_key && (row.follows ?? 0) < rival.original,
        );
        overtaken.push(await this.#among(older, [rival], 'started'));
      }
    }
    return overtaken.flat();
  }

  /** The rows of a campaign for whose devices there is a later message with its key, or one with its tags has gone. */
  async amongRowsOf<T extends Item>(campaign: number, terms: ReplaceTerms, items: readonly T[]): Promise<T[]> {
    const { replaceKey, tags, replaceKeyOf: original = campaign } = terms;
    const overtaken: T[][] = [];
    if (replaceKey !== undefined) {
      const query = this.#campaigns().where('replace_key', '=', keyDigest(replaceKey));
      const since = await query.where('campaign', '>=', original).execute();
      overtaken.push(
        await this.#among(
          items,
          since.filter((rival) => rival.original > original),
          'started',
        ),
      );
      overtaken.push(await this.#withLaterSingles(items, replaceKey, since));
    }
    if (tags !== undefined)
      overtaken.push(await this.#among(items, await this.#begunWithTags(campaign, tags), 'reached'));
    return overtaken.flat();
  }

  /** The newest first, since that is the one most likely to account for every row. */
  #campaigns() {
    const { db } = this.#scope;
    const cancelledAt = db.sql
      .selectFrom('progress')
      .select('active_at')
      .where('progress.campaign', '=', sql.ref<number>('campaigns.id'))
      .where('state', '=', 'cancelled');
    return db.sql
      .selectFrom('campaign_keys')
      .innerJoin('campaigns', 'campaigns.id', 'campaign_keys.campaign')
      .select(['campaign', 'audience', 'original', 'replace_key', 'unapproved', 'corrects'])
      .select(sql<number>`coalesce(${cancelledAt}, ${db.dialect.clock()})`.as('reachedMs'))
      .where('campaign_keys.scope', '=', this.#scope.id)
      .where('audience', 'is not', null)
      .$narrowType<{ audience: number }>()
      .orderBy('campaign', 'desc');
  }

  #begunWithTags(campaign: number, tags: string): Promise<Rival[]> {
    const own = this.#scope.db.sql
      .selectFrom('campaign_keys')
      .select(['due_at', 'original'])
      .where('campaign', '=', campaign);
    return this.#campaigns()
      .where('tags', '=', tags)
      .where(({ eb, refTuple }) => eb(refTuple('due_at', 'original'), '>', own.$asTuple('due_at', 'original')))
      .where(({ exists, selectFrom }) =>
        exists(selectFrom('results').select('results.id').whereRef('results.campaign', '=', 'campaigns.id')),
      )
      .execute();
  }

  async #among<T extends Item>(items: readonly T[], rivals: readonly Rival[], which: 'started' | 'reached') {
    if (rivals.length === 0) return [];
    const digests = hashRows(items.map(({ row }) => row));
    const overtaken: T[] = [];
    let left = items.map((_, index) => index);
    for (const rival of rivals.filter(({ unapproved }) => !unapproved)) {
      const { campaign, audience, reachedMs } = rival;
      if (left.length === 0) break;
      const starts = which === 'started' ? await this.#startsOf(rival) : undefined;
      if (starts && starts.firstMs > reachedMs) continue;
      const finder =
        this.#finders.get(audience) ?? this.#finders.set(audience, new DeviceFinder(this.#scope, audience));
      const addresses = await finder.find(pickRowDigests(digests, left)).catch((error: unknown) => {
        this.#finders.delete(audience);
        throw error;
      });
      const counts = starts
        ? addresses.map((one) => one && (starts.byBlock.get(one.block) ?? 0) <= reachedMs)
        : await this.#wereReached(campaign, addresses);
      for (const [place, index] of left.entries()) if (counts[place]) overtaken.push(items[index] as T);
      left = left.filter((_, place) => !counts[place]);
    }
    return overtaken;
  }

  /** A correction has the whole of its campaign's audience, and goes only where that has started. */
  async #startsOf({ campaign, corrects, audience }: Rival): Promise<Starts> {
    const id = corrects ?? campaign;
    return this.#starts.get(id) ?? this.#starts.set(id, await readStarts(this.#scope, id, audience));
  }

  /** Whether each got the campaign's message, or may have. Only the blocks of rows that were unsettled are read again. */
  async #wereReached(campaign: number, addresses: readonly (Address | undefined)[]): Promise<boolean[]> {
    const endingOf = ({ block, slot }: Address) => this.#endings.get(`${campaign} ${block}`)?.[slot] ?? unsettled;
    const blocks = new Set(addresses.flatMap((one) => (one && endingOf(one) === unsettled ? one.block : [])));
    for (const some of slices([...blocks], blocksPerRead)) {
      for (const [block, results] of await readResults(this.#scope.db.sql, campaign, some)) {
        const key = `${campaign} ${block}`;
        // An ending is only ever added, since another campaign's question may have brought a later reading meanwhile.
        const endings = this.#endings.get(key) ?? this.#endings.set(key, new Uint8Array(blockSize));
        for (const result of results) {
          if (result?.outcome === 'accepted' || result?.maybeSent) endings[result.slot] = reached;
          else if (result && result.outcome !== 'pending') endings[result.slot] = missed;
        }
      }
      await breathe();
    }
    return addresses.map((one) => one !== undefined && endingOf(one) === reached);
  }

  async #withLaterSingles<T extends Item>(items: readonly T[], replaceKey: string, since: readonly Rival[]) {
    if (since.length === 0) return [];
    const later = this.#scope.db.sql
      .selectFrom('later_singles')
      .select('key')
      .where(
        'campaign',
        'in',
        since.map(({ campaign }) => campaign),
      );
    if (!(await later.limit(1).executeTakeFirst())) return [];
    const keys = items.map(({ row }) => keyAtDevice(replaceKey, row));
    const found = new Set<string>();
    for (const some of slices(keys))
      for (const { key } of await later.where('key', 'in', some).execute()) found.add(key);
    return items.filter((_, index) => found.has(keys[index] as string));
  }
}
