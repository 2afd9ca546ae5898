import { Kysely, sql } from 'kysely';
import type { VirtualClock } from '../../src/simulator/clock.js';
import type { Dialect } from '../../src/store/database.js';
import { CommitInDoubt, storeFailure } from '../../src/store/drivers/failure.js';
import type { Backend } from './backend.js';
import { type Client, Connection } from './connection.js';

/** Where a process can be caught: at a lone statement, inside a transaction, or on either side of its commit. */
export const points = ['read', 'statement', 'before-commit', 'after-commit'] as const;
export type Point = (typeof points)[number];

/** What a transaction has done so far. */
export interface Trail {
  statements: string[];
  campaignEnds: boolean;
}

export interface Trap {
  point: Point;
  /** Only once the transaction has named this table. */
  table?: string;
  /** Only once the transaction has found that a campaign has finished or halted. */
  campaignEnds?: boolean;
  /** How many such points pass before it springs. */
  skip: number;
  /** Does something to the process that has come to it. */
  spring(client: Client): 'fail the call' | undefined;
}

/** The store as a server that all processes share: its lock, its clock, and the traps that wait in it. */
export class SharedStore {
  readonly traps = new Set<Trap>();
  #lastInLine: Promise<void> = Promise.resolve();

  constructor(
    readonly backend: Backend,
    readonly clock: VirtualClock,
  ) {}

  /** The store as one process reaches it. */
  dialectFor(client: Client): Dialect {
    const { dialect } = this.backend;
    const executor = dialect.sql.getExecutor();
    const nothing = async () => {};
    return {
      ...dialect,
      clock: () => sql`cast(${this.clock.now()} as bigint)`,
      sizeBytes: async () => 0,
      sql: new Kysely({
        dialect: {
          createAdapter: () => executor.adapter,
          createQueryCompiler: () => executor,
          createIntrospector: () => dialect.sql.introspection,
          createDriver: () => ({
            init: nothing,
            destroy: nothing,
            acquireConnection: async () => new Connection(this, client),
            releaseConnection: nothing,
            beginTransaction: (connection: Connection) => connection.begin(),
            commitTransaction: (connection: Connection) => connection.commit(),
            rollbackTransaction: (connection: Connection) => connection.rollback(),
          }),
        },
      }),
    };
  }

  /** Waits for the store's one lock, and returns a function that gives it up. */
  lock(): Promise<() => void> {
    const before = this.#lastInLine;
    let unlock = () => {};
    this.#lastInLine = new Promise((resolve) => {
      unlock = resolve;
    });
    return before.then(() => unlock);
  }

  /** Work of the backend's, which must take no virtual time. */
  instantly<T>(work: Promise<T>): Promise<T> {
    if (this.backend.remote) this.clock.standStill(work.catch(() => {}));
    return work;
  }

  /** Springs the first trap that waits here. Returns whether the call must fail. */
  passThrough(point: Point, { statements, campaignEnds }: Trail, client: Client): boolean {
    for (const trap of client.canBeTrapped ? this.traps : []) {
      if (trap.point !== point || (trap.campaignEnds && !campaignEnds)) continue;
      if (trap.table && !statements.some((text) => text.includes(`"${trap.table}"`))) continue;
      if (trap.skip-- > 0) continue;
      this.traps.delete(trap);
      return trap.spring(client) === 'fail the call';
    }
    return false;
  }

  /** As the product's drivers report a failure at this point. A commit's may have landed. */
  newError(point?: Point): Error {
    const failure = storeFailure(this.backend.dialect.label, this.backend.transientError());
    return point?.endsWith('commit')
      ? new CommitInDoubt(failure.code, failure.message, { cause: failure.cause })
      : failure;
  }
}
