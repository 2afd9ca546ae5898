// Which devices another message with the same replace key or tags is on its way to. Only rows that a worker holds can be.
import { readRows } from '../audiences/read-blocks.js';
import { deviceAt, hashRows, type RowDigests } from '../people/row-digests.js';
import { wasIntended } from '../queue/marks.js';
import type { Scope } from '../scope.js';
import { blockHas, keyDigest, type ReplaceTerms } from './keys.js';
import type { Item } from './newer.js';
import { RecentlyUsed } from './recently-used.js';

/** What is kept of a block. `singles` has the key and the address of each of its rows, if they are single sends. */
interface KnownBlock {
  digests: RowDigests;
  singles?: { replaceKey: string | undefined; block: number; slot: number }[];
}

/** A held chunk of another message. `key` is absent for single sends, and null if only the tags are shared. */
interface RivalChunk {
  block: number;
  marks: string;
  key?: string | null;
  isNewer?: boolean;
}

export class RivalIntents {
  readonly #blocks = new RecentlyUsed<number, KnownBlock>();
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  age(): void {
    this.#blocks.age();
  }

  /**
   * Those of a campaign's rows for whose device another message has an intent, each with whether that is a newer one with
   * the same tags. Single sends have no `terms`, since each has a key of its own.
   */
  async among<T extends Item>(campaign: number, terms: ReplaceTerms | undefined, items: readonly T[]) {
    const ownKey = terms?.replaceKey === undefined ? undefined : keyDigest(terms.replaceKey);
    const keyOf = ({ row }: Item) => (terms ? ownKey : row.replaceKey);
    const keys = new Set(items.flatMap((item) => keyOf(item) ?? []));
    const chunks = await this.#ofCampaigns(campaign, terms, keys);
    if (keys.size > 0) chunks.push(...(await this.#ofSingles()));
    const contested = new Map<T, { byNewer: boolean }>();
    if (chunks.length === 0) return contested;

    const own = hashRows(items.map(({ row }) => row));
    const byFirstWord = new Map<number | undefined, number[]>();
    for (const index of items.keys())
      byFirstWord.set(own[deviceAt(index)], [...(byFirstWord.get(own[deviceAt(index)]) ?? []), index]);
    for (const [{ marks, key, isNewer = false }, { digests, singles }] of await this.#withBlocks(chunks)) {
      for (let slot = 0; slot < marks.length; slot++) {
        if (!wasIntended(marks.charCodeAt(slot))) continue;
        for (const index of byFirstWord.get(digests[deviceAt(slot)]) ?? []) {
          const item = items[index] as T;
          const single = singles?.[slot];
          const isItself = single?.block === item.address.block && single.slot === item.address.slot;
          const sharesKey = key === null || (key ?? single?.replaceKey) === keyOf(item);
          if (own[deviceAt(index) + 1] === digests[deviceAt(slot) + 1] && sharesKey && !isItself)
            contested.set(item, { byNewer: isNewer || contested.get(item)?.byNewer === true });
        }
      }
    }
    return contested;
  }

  #held() {
    return this.#scope.db.sql
      .selectFrom('chunks')
      .select(['block', 'marks'])
      .where('holder', 'is not', null)
      .where('marks', '<>', '');
  }

  #ofSingles(): Promise<RivalChunk[]> {
    return this.#held().where('campaign', '=', this.#scope.singles).where(blockHas('"replaceKey"')).execute();
  }

  /** A campaign and its corrections and resends have one place, and are no rivals. */
  async #ofCampaigns(
    campaign: number,
    terms: ReplaceTerms | undefined,
    keys: ReadonlySet<string>,
  ): Promise<RivalChunk[]> {
    const { sql } = this.#scope.db;
    const original = terms?.replaceKeyOf ?? campaign;
    const chunks = await this.#held()
      .innerJoin('campaign_keys', 'campaign_keys.campaign', 'chunks.campaign')
      .select(['replace_key', 'tags', 'original', 'campaign_keys.due_at'])
      .select(sql.selectFrom('campaign_keys').select('due_at').where('campaign', '=', campaign).as('ownDueAt'))
      .where('scope', '=', this.#scope.id)
      .where('original', '<>', original)
      .execute();
    return chunks.flatMap(({ block, marks, replace_key: key, tags, due_at, ownDueAt, ...other }): RivalChunk[] => {
      if (key !== null && keys.has(key)) return [{ block, marks, key }];
      if (tags !== terms?.tags) return [];
      return [{ block, marks, key: null, isNewer: (due_at - (ownDueAt ?? 0) || other.original - original) > 0 }];
    });
  }

  /** Leaves out a chunk whose block has gone, which it does only once all its rows are done. */
  async #withBlocks(chunks: readonly RivalChunk[]): Promise<[RivalChunk, KnownBlock][]> {
    const known = new Map(chunks.map(({ block }) => [block, this.#blocks.get(block)]));
    const unread = chunks.filter(({ block }) => !known.get(block));
    const ids = unread.map(({ block }) => block);
    const ofSingles = new Set(unread.filter(({ key }) => key === undefined).map(({ block }) => block));
    for (const { id, rows } of await readRows(this.#scope.db.sql, ids, { rows: true, targets: true })) {
      const singles = ofSingles.has(id)
        ? rows.map(({ replaceKey, home = id, slot }, index) => ({ replaceKey, block: home, slot: slot ?? index }))
        : undefined;
      known.set(id, this.#blocks.set(id, { digests: hashRows(rows), singles }));
    }
    return chunks.flatMap((chunk): [RivalChunk, KnownBlock][] => {
      const block = known.get(chunk.block);
      return block ? [[chunk, block]] : [];
    });
  }
}
