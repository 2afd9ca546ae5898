import type { Suppression } from '../../contract/suppressions.js';
import type { Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { DigestFilter } from './digest-filter.js';
import { nameDigestsOf, wordsOf } from './hashed-names.js';
import { NameSet } from './name-set.js';
import { indexDigestsOf, type RowDigests } from './row-digests.js';
import {
  digestsPerLogPage,
  readLogPage,
  readSuppressionState,
  type SuppressionState,
  suppressionDigestOf,
  suppressionsWith,
} from './suppressions.js';

type Person = Pick<Row, 'target' | 'userId' | 'otherUserIds'>;

/** Asking the table about one digest takes about as long as loading this many from the log. */
const loadsPerProbe = 100;

const isFor = (suppression: Suppression, category: string | undefined) =>
  suppression.category === null || suppression.category === category;

/** Some suppressions, as a test of rows. It goes by digests, since an erased person's has no name. */
export class SuppressedSet {
  readonly #byName = new Map<string, Suppression[]>();
  /** Those of tokens, by the installation IDs that the tokens begin with. */
  readonly #byInstallation = new Map<string, Suppression[]>();

  constructor(suppressions: readonly Suppression[]) {
    for (const suppression of suppressions) {
      const { name, installation } = nameDigestsOf(suppression.who);
      addTo(this.#byName, name, suppression);
      if (installation) addTo(this.#byInstallation, installation, suppression);
    }
  }

  get isEmpty(): boolean {
    return this.#byName.size === 0;
  }

  /** Those of its target, its user id, or its device under the other name, whatever their category. */
  of({ target, userId, otherUserIds = [] }: Person): Suppression[] {
    const { name, installation } = nameDigestsOf(target);
    const found = [...(this.#byName.get(name) ?? [])];
    for (const id of [userId ?? [], otherUserIds].flat())
      found.push(...(this.#byName.get(nameDigestsOf(id).name) ?? []));
    if (installation !== undefined) found.push(...(this.#byName.get(installation) ?? []));
    else found.push(...(this.#byInstallation.get(name) ?? []));
    return found;
  }

  /** Whether a message in this category, or in none, must not go to the row. */
  covers(row: Person, category: string | undefined): boolean {
    return this.of(row).some((suppression) => isFor(suppression, category));
  }
}

function addTo(lists: Map<string, Suppression[]>, name: string, suppression: Suppression): void {
  lists.set(name, [...(lists.get(name) ?? []), suppression]);
}

/**
 * Finds the suppressions of many rows quickly. The table always has the last word. In front of it is a filter of the
 * log's digests, which rules out nearly every other row at four bytes a suppression. The filter is only loaded once
 * asking the table about every row has cost as much as loading it would, so a small send never pays for a long list.
 * Use it for one thing at a time.
 */
export class SuppressionScreen {
  #state: SuppressionState | undefined;
  #probes = 0;
  #loaded: { filter: DigestFilter; version: string; lastPage: number; lastDigests: Uint32Array } | undefined;
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** Learns of changes. Until it is called again, a suppression that is added later may be missed. */
  async refresh(): Promise<SuppressionState> {
    this.#state = await readSuppressionState(this.#scope);
    return this.#state;
  }

  /** Those who have opted out of this category and may be among these rows. */
  async find(rows: RowDigests, category: string | undefined): Promise<NameSet> {
    const digests = indexDigestsOf(rows);
    const mayHave = await this.#testFor(digests.length);
    const names = new NameSet();
    for (const found of await suppressionsWith(
      this.#scope.db.sql,
      this.#scope,
      mayHave ? digests.filter(mayHave) : [],
    )) {
      if (!isFor(found, category)) continue;
      const { name, installation } = nameDigestsOf(found.who);
      names.addDigests(wordsOf(name), installation === undefined ? undefined : wordsOf(installation));
    }
    return names;
  }

  /** Those of the items that must not be sent. */
  async suppressedAmong<Item extends { row: Person }>(
    items: readonly Item[],
    categoryOf: (item: Item) => string | undefined,
  ): Promise<Item[]> {
    const mayHave = await this.#testFor(items.length);
    if (!mayHave) return [];
    const passed: number[] = [];
    function passes(who: string | undefined): boolean {
      if (who === undefined) return false;
      const digest = suppressionDigestOf(who);
      if (!mayHave?.(digest)) return false;
      passed.push(digest);
      return true;
    }
    const suspects = items.filter(({ row }) => {
      const byTarget = passes(row.target);
      const byId = passes(row.userId);
      const byOtherId = row.otherUserIds?.filter(passes).length;
      return byTarget || byId || byOtherId;
    });
    const suppressed = await this.#ask(passed);
    return suppressed.isEmpty ? [] : suspects.filter((item) => suppressed.covers(item.row, categoryOf(item)));
  }

  async #ask(digests: Iterable<number>): Promise<SuppressedSet> {
    return new SuppressedSet(await suppressionsWith(this.#scope.db.sql, this.#scope, digests));
  }

  /** What tells whether the table is worth asking about a digest. Nothing if there are no suppressions. */
  async #testFor(count: number): Promise<((digest: number) => boolean) | undefined> {
    const state = this.#state ?? (await this.refresh());
    if (state.total === 0) return undefined;
    this.#probes += count;
    if (!this.#loaded && this.#probes * loadsPerProbe < state.logged) return () => true;
    const filter = await this.#filterFor(state);
    return (digest) => filter.mayHave(digest);
  }

  /** Reads on from the last page that it has seen. */
  async #filterFor(state: SuppressionState): Promise<DigestFilter> {
    const { logged, version } = state;
    if (this.#loaded?.version === version) return this.#loaded.filter;
    const before = this.#loaded?.filter.isTooSmallFor(logged) ? undefined : this.#loaded;
    const filter = before?.filter ?? new DigestFilter(logged);
    for (let page = before?.lastPage ?? 0; ; page++) {
      const digests = await readLogPage(this.#scope.db.sql, this.#scope, page);
      // The log only grows, unless the store has lost commits.
      if (page === before?.lastPage && before.lastDigests.some((digest, index) => digest !== digests[index])) {
        this.#loaded = undefined;
        return this.#filterFor(state);
      }
      for (const digest of digests) filter.add(digest);
      // The page that is remembered is never an empty one, which could not show a loss.
      if (digests.length === digestsPerLogPage && (page + 1) * digestsPerLogPage < logged) continue;
      this.#loaded = { filter, version, lastPage: page, lastDigests: digests };
      return filter;
    }
  }
}
