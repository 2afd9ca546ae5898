import { breathe } from '../database.js';
import type { Scope } from '../scope.js';
import { countDead, deadWithDigests, isKnownDead, readDeadDigests } from './dead.js';
import { DigestFilter } from './digest-filter.js';
import { DigestSet } from './digest-set.js';
import { deviceAt, type RowDigests, rowsIn } from './row-digests.js';

/** Asking the table about one digest takes about as long as loading this many. */
const loadsPerProbe = 4;
/** Counting the dead tokens would cost a smaller audience more than its probes do. */
const probesBeforeCounting = 10_000;

/**
 * Finds the dead tokens among an audience's rows from their digests alone. Like `SuppressionScreen`, it asks the table
 * about every row until loading a filter would have cost as much. A token that dies later may be missed.
 */
export class DeadScreen {
  #probes = 0;
  #count: number | undefined;
  #filter: DigestFilter | undefined;
  readonly #scope: Scope;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  /** The devices among these rows that must be skipped. */
  async find(digests: RowDigests): Promise<DigestSet> {
    const filter = await this.#filterFor(rowsIn(digests));
    const suspects: number[] = [];
    for (let slot = 0; slot < rowsIn(digests); slot++) {
      const digest = (digests[deviceAt(slot)] as number) >>> 0;
      if (!filter || filter.mayHave(digest)) suspects.push(digest);
    }
    const targets = await deadWithDigests(this.#scope, suspects);
    const dead = new DigestSet();
    for (const target of targets) if (isKnownDead(targets, { kind: 'token', target })) dead.add(target);
    return dead;
  }

  async #filterFor(probes: number): Promise<DigestFilter | undefined> {
    this.#probes += probes;
    if (this.#filter || this.#probes < probesBeforeCounting) return this.#filter;
    this.#count ??= await countDead(this.#scope);
    if (this.#probes * loadsPerProbe < this.#count) return undefined;
    const filter = new DigestFilter(this.#count);
    for (let after = -1; ; await breathe()) {
      const page = await readDeadDigests(this.#scope, after);
      if (page.length === 0) break;
      for (const digest of page) filter.add(digest);
      after = page.at(-1) as number;
    }
    this.#filter = filter;
    return filter;
  }
}
