import type { CompiledQuery, DatabaseConnection, QueryResult } from 'kysely';
import type { ProcessClock } from '../../src/simulator/clock.js';
import type { Transaction } from './backend.js';
import type { Point, SharedStore, Trail } from './shared-store.js';

/** PostgreSQL ends a transaction whose client has been silent for this long: see docs/fleet.md. */
export const stalledTransactionMs = 1500;

/** A process, as the store sees it. */
export interface Client {
  readonly clock: ProcessClock;
  readonly canBeTrapped: boolean;
  /** Its calls fail while this is so. */
  readonly cutOff: boolean;
  readonly gone: boolean;
  latencyMs(): number;
  committed(): void;
  /** Called when it has stopped while it holds the lock, so that everyone waits. */
  stalledStore(): void;
}

/**
 * One statement or one transaction on its way to the store and back. The journeys take virtual time on the process's
 * own clock, so a frozen process hears no answer. A transaction itself takes none, unless its process stops in it.
 */
export class Connection implements DatabaseConnection {
  readonly #trail: Trail = { statements: [], campaignEnds: false };
  #inTransaction = false;
  /** Absent once the store has ended it. */
  #transaction: Transaction | undefined;
  #unlock = () => {};
  readonly #store: SharedStore;
  readonly #client: Client;

  constructor(store: SharedStore, client: Client) {
    this.#store = store;
    this.#client = client;
  }

  async begin(): Promise<void> {
    await this.#reachStore();
    this.#transaction = await this.#store.instantly(this.#store.backend.begin());
    this.#inTransaction = true;
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    this.#trail.statements.push(query.sql);
    if (this.#inTransaction) {
      this.#passThrough('statement');
      if (this.#client.clock.frozen) await this.#stall();
      const result = await this.#store.instantly(this.#open().query<Row>(query));
      if ((result.rows as { state?: string }[]).some(({ state }) => state === 'finished' || state === 'halted'))
        this.#trail.campaignEnds = true;
      return result;
    }
    await this.#reachStore();
    const result = await this.#store.instantly(this.#store.backend.query<Row>(query)).finally(this.#unlock);
    this.#passThrough('read');
    await this.#travel();
    return result;
  }

  async commit(): Promise<void> {
    this.#passThrough('before-commit');
    if (this.#client.clock.frozen) await this.#stall();
    await this.#store.instantly(this.#open().commit());
    this.#client.committed();
    this.#transaction = undefined;
    this.#unlock();
    this.#passThrough('after-commit');
    await this.#travel();
  }

  async rollback(): Promise<void> {
    const transaction = this.#transaction;
    this.#transaction = undefined;
    if (transaction) await this.#store.instantly(transaction.rollback()).finally(this.#unlock);
  }

  streamQuery(): never {
    throw new Error('The store reads in pages, and never streams');
  }

  #travel(): Promise<void> {
    return new Promise((arrive) => this.#client.clock.after(this.#client.latencyMs(), arrive));
  }

  async #reachStore(): Promise<void> {
    await this.#travel();
    if (this.#client.cutOff) throw this.#store.newError();
    this.#unlock = await this.#store.lock();
  }

  #passThrough(point: Point): void {
    if (this.#store.passThrough(point, this.#trail, this.#client)) throw this.#store.newError(point);
  }

  #open(): Transaction {
    if (!this.#transaction) throw this.#store.newError();
    return this.#transaction;
  }

  /** Waits for the process to wake. A crash closes its socket, so the store then rolls back at once. */
  async #stall(): Promise<void> {
    const { gone, clock } = this.#client;
    if (!gone) this.#client.stalledStore();
    const cancel = this.#store.clock.after(gone ? 0 : stalledTransactionMs, () => void this.rollback());
    await new Promise<void>((wake) => clock.after(0, wake));
    cancel();
  }
}
