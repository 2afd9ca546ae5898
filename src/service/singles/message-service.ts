import { closedError, type ErrorJson, errorToJson, PushpaceError } from '../../contract/errors.js';
import type { NumberedId, NumberedRequest, Receipt, SingleRequest, SingleResult } from '../../contract/singles.js';
import type { BlockResults } from '../../store/campaigns/results.js';
import { slices } from '../../store/database.js';
import type { People } from '../../store/erasure/people.js';
import { findKeyed } from '../../store/singles/keys.js';
import { findMissing } from '../../store/singles/recovery.js';
import { findRepeats, type Placement, readSingle, type Single } from '../../store/singles/singles.js';
import type { Context } from '../context.js';
import { Admission } from './admission.js';
import { SingleIds } from './ids.js';
import { SinglesJournal } from './journal.js';
import { lostResult, publicResult, ResultWatch } from './result-watch.js';
import { toSingles } from './rows.js';

const keyConflict = () => new PushpaceError('conflict', 'This key was already used for another message');
/** Waiting requests may be admitted by the thousand, and a commit should stay short. */
const maxPerSubmission = 2000;

/**
 * The service's side of single sends. `Admission` decides which are taken, the engine stores them, and `ResultWatch`
 * tells how they end.
 *
 * Every answer to a numbered request is an event, and a request is watched from the moment that its receipt is told.
 * Events keep their order across a thread, so a result cannot come before its receipt.
 */
export class MessageService {
  readonly #admission: Admission;
  readonly #watch: ResultWatch;
  readonly #journal: SinglesJournal | undefined;
  /** Offers with requests that are neither answered nor waiting for room. */
  readonly #offers = new Set<Promise<void>>();
  #ids: SingleIds | undefined;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
    this.#admission = new Admission(context);
    this.#journal = context.scope.db.dialect.failover && new SinglesJournal(context.scope);
    this.#watch = new ResultWatch(context, this.#journal);
  }

  /** Those that are not described here are `SingleSendClient`'s and `SingleWatchClient`'s. */
  readonly operations = {
    sendSingles: (requests: NumberedRequest[]): Promise<void> => this.#offer(requests),

    recallSingles: async (numbers: number[]): Promise<void> => {
      await this.#admission.turn();
      // A repeat of a key gets its receipt, or its caller would be told that the message was never taken.
      const keyed = this.#admission.stopWaiting(numbers).filter(({ key }) => key !== undefined);
      await Promise.all(this.#offers);
      const { scope } = this.#context;
      this.#tellStored(await this.#loadIds(), keyed, await findRepeats(scope, toSingles(keyed, scope.db.now())));
    },

    watchSingles: async (sends: NumberedId[]): Promise<void> => {
      const ids = await this.#loadIds();
      const addresses = sends.map(({ id }) => ids.addressOf(id));
      const wellFormed = addresses.filter((address) => address !== undefined);
      const missing = new Set(await findMissing(this.#context.scope, wellFormed));
      const lost: number[] = [];
      for (const [index, { number }] of sends.entries()) {
        const address = addresses[index];
        if (address && !missing.has(address)) this.#watch.add(number, { ...address, repeat: true }, true);
        else lost.push(number);
      }
      if (lost.length > 0)
        this.#context.emit({ type: 'singles-settled', numbers: lost, results: lost.map(() => lostResult) });
    },

    withdraw: async (ids: string[], reason: string): Promise<string[]> => {
      const { engine, scope } = this.#context;
      const singleIds = await this.#loadIds();
      const addresses = ids.flatMap((id) => singleIds.addressOf(id) ?? []);
      // A key promises its message to everyone who repeats it, so no one caller can take that back.
      // A store that cannot be read must not keep the engine from stopping those that are known to have none.
      const keyed = await findKeyed(scope, addresses).catch(
        () => new Set(addresses.filter((one) => this.#watch.mayHaveKey(one))),
      );
      const withdrawals = addresses.filter((one) => !keyed.has(one)).map((address) => ({ ...address, reason }));
      this.#journal?.withdrawn(withdrawals);
      const unsure = engine ? await engine.withdraw(withdrawals) : withdrawals;
      return [...keyed, ...unsure].map((address) => singleIds.idOf(address));
    },

    /** Stores all of them in one commit, or throws and takes none. Nobody is told how they end. */
    submit: async (requests: SingleRequest[]): Promise<(Receipt | { error: ErrorJson })[]> => {
      await this.#admission.turn();
      const refusal = requests.length > this.#admission.room ? this.#admission.refusal() : undefined;
      const { ids, placements } = await this.#place(requests, refusal);
      return placements.map((placement) => {
        if (placement === undefined) throw refusal;
        if (placement === 'key-conflict') return { error: errorToJson(keyConflict()) };
        return { id: ids.idOf(placement), repeat: placement.repeat };
      });
    },

    single: async (id: string): Promise<SingleResult> => {
      const address = (await this.#loadIds()).addressOf(id);
      const result = address && (await readSingle(this.#context.scope, address));
      if (!result) throw new PushpaceError('not-found', 'There is no such message. Results are kept for a day');
      return { id, ...publicResult(result) };
    },
  };

  /** Must resolve before the engine starts, so that no read of the store comes between admitting and submitting. */
  async start(): Promise<void> {
    await this.#loadIds();
  }

  /** This process has recorded these results. */
  recorded(groups: readonly BlockResults[]): void {
    this.#watch.recorded(groups);
    if (this.#admission.anyWaiting) void this.#offer([]);
  }

  /** The lease was renewed. Unless `alone`, another process may have recorded results and made room. */
  renewed(alone: boolean): void {
    void this.#watch.poll({ alone });
    // The engine reports a failing store, and the next renewal tries again.
    this.#journal?.settleDoubts().catch(() => {});
    if (this.#admission.anyWaiting) void this.#offer([]);
  }

  erased(people: People): void {
    this.#journal?.erase(people);
  }

  /** The store may have forgotten its last commits. Nothing more is stored until this has resolved. */
  async storeRewound(): Promise<void> {
    await this.#journal?.restore();
    await this.#watch.storeRewound();
  }

  async #offer(requests: NumberedRequest[]): Promise<void> {
    const offer = this.#admission.turn().then(async () => {
      const { admitted, refused } = this.#admission.decide(requests);
      const answers = [...slices(admitted, maxPerSubmission)].map((some) => this.#answer(some));
      if (refused.length > 0) answers.push(this.#answer(refused, this.#admission.refusal()));
      await Promise.all(answers);
    });
    this.#offers.add(offer);
    await offer;
    this.#offers.delete(offer);
  }

  async #answer(requests: NumberedRequest[], refusal?: PushpaceError): Promise<void> {
    const { scope } = this.#context;
    try {
      const { ids, placements } = await this.#place(requests, refusal);
      this.#tellStored(ids, requests, placements);
      const conflicting = requests.filter((_, index) => placements[index] === 'key-conflict');
      const refused = requests.filter((_, index) => placements[index] === undefined);
      if (conflicting.length > 0) this.#refuse(conflicting, keyConflict());
      if (refusal && refused.length > 0) this.#refuse(refused, refusal);
    } catch (error) {
      this.#refuse(requests, scope.db.failure(error));
    }
  }

  /** Gives a receipt to each request that has a place, and watches it from then on. */
  #tellStored(ids: SingleIds, requests: NumberedRequest[], placements: (Placement | undefined)[]): void {
    const numbers: number[] = [];
    const receipts: Receipt[] = [];
    for (const [index, { number, key }] of requests.entries()) {
      const placement = placements[index];
      if (typeof placement !== 'object') continue;
      this.#watch.add(number, placement, key !== undefined);
      numbers.push(number);
      receipts.push({ id: ids.idOf(placement), repeat: placement.repeat && !placement.own });
    }
    if (numbers.length > 0) this.#context.emit({ type: 'singles-stored', numbers, receipts });
  }

  #refuse(requests: NumberedRequest[], error: PushpaceError): void {
    const cause = error.code === 'halted' ? error.cause : undefined;
    const numbers = requests.map(({ number }) => number);
    const json = { ...errorToJson(error), cause };
    this.#context.emit({ type: 'singles-refused', numbers, error: json, maybeStored: error.maybeDone });
  }

  /** Stores the requests. Given a refusal it only finds the repeats among them, which add nothing and so get a place. */
  async #place(
    requests: SingleRequest[],
    refusal: PushpaceError | undefined,
  ): Promise<{ ids: SingleIds; placements: (Placement | undefined)[] }> {
    const { engine, scope } = this.#context;
    const ids = this.#ids;
    if (!engine || !ids) throw closedError();
    if (refusal && refusal.code !== 'halted' && refusal.code !== 'backlog-full') throw refusal;
    const singles = toSingles(requests, scope.db.now());
    if (refusal) return { ids, placements: await findRepeats(scope, singles) };
    const store = (some: Single[]) => engine.submit(some);
    return { ids, placements: await (this.#journal ? this.#journal.submit(singles, store) : store(singles)) };
  }

  async #loadIds(): Promise<SingleIds> {
    this.#ids ??= await SingleIds.of(this.#context.scope);
    return this.#ids;
  }
}
