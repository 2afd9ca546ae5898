// Kysely's own driver waits for each statement's answer, and would wait for ever. Rows that the whole fleet shares stay
// locked for as many round trips as a transaction takes, so this one pipelines them, and it gives up on a silent server.
import type { CompiledQuery, DatabaseConnection, Driver, QueryResult } from 'kysely';
import type pg from 'pg';
import { CommitInDoubt, storeFailure } from './failure.js';
import { hints } from './hints.js';

const slowAnswerWithinMs = 10 * 60_000;

// These are set for each transaction, since a pooler gives no session to keep them in. The timeouts make a frozen
// process lose its locks well within the others' leases. The planner is held to indexes, because every statement has one
// made for it and a queue's statistics are always out of date.
const begin = `begin isolation level read committed;
  set local idle_in_transaction_session_timeout = 1500; set local lock_timeout = 5000;
  set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off; set local jit = off`;
/** For a transaction with the `slow` hint. */
const relaxTimeouts = 'set local lock_timeout = 0; set local idle_in_transaction_session_timeout = 10000';

function storable(value: unknown): unknown {
  // PostgreSQL's text cannot hold NUL. What must come back exactly is written as JSON, which has none.
  if (typeof value === 'string') return value.includes('\0') ? value.replaceAll('\0', '\ufffd') : value;
  // V8 counts text towards its next collection. As bytes, 64 MB of the driver's copies of an upload would wait for one.
  if (value instanceof Uint8Array)
    return `\\x${Buffer.from(value.buffer, value.byteOffset, value.length).toString('hex')}`;
  return value;
}

const returnsNothing = ({ query }: CompiledQuery) =>
  (query.kind === 'InsertQueryNode' || query.kind === 'UpdateQueryNode' || query.kind === 'DeleteQueryNode') &&
  !query.returning;

/**
 * A client from the pool, for one transaction or one statement. Inside a transaction, a write that returns no rows is
 * sent and not waited for. If it fails, the next statement that is waited for, or the commit, throws its error.
 */
class Connection implements DatabaseConnection {
  #inTransaction = false;
  #committed = false;
  #slow = false;
  /** The first error is the cause. Those after it only say that the transaction or the connection is gone. */
  #failure: unknown;
  readonly #noteFailure = (error: unknown) => {
    this.#failure ??= error;
  };
  readonly #client: pg.PoolClient;
  readonly #label: string;

  constructor(client: pg.PoolClient, label: string) {
    this.#client = client;
    this.#label = label;
    client.on('error', this.#noteFailure);
  }

  /** Never rejects, so that it need not be awaited. Answers come in the order sent. */
  #send(text: string, values: readonly unknown[] = []) {
    // Statements that follow each other without a wait share one write to the socket.
    const { stream } = this.#client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
    const query = this.#slow ? { text, query_timeout: slowAnswerWithinMs } : text;
    return this.#client.query(query, values.map(storable)).catch(this.#noteFailure);
  }

  begin(): void {
    this.#inTransaction = true;
    void this.#send(begin);
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    if (this.#committed) throw new Error('A statement followed the last of its transaction');
    if (query.sql.startsWith(hints.slow)) {
      this.#slow = true;
      void this.#send(relaxTimeouts);
    }
    const answer = this.#send(query.sql, query.parameters);
    if (query.sql.endsWith(hints.last)) await this.commit();
    else if (this.#inTransaction && returnsNothing(query)) return { rows: [] };
    const result = await answer;
    if (!result || this.#failure) throw storeFailure(this.#label, this.#failure);
    return { rows: result.rows };
  }

  async commit(): Promise<void> {
    if (!this.#inTransaction) return;
    const answer = await this.#send('commit');
    this.#inTransaction = false;
    this.#committed = true;
    if (answer?.command === 'COMMIT') return;
    const failure = storeFailure(this.#label, this.#failure);
    throw answer ? failure : new CommitInDoubt(failure.code, failure.message, { cause: failure.cause });
  }

  async rollback(): Promise<void> {
    if (this.#inTransaction) await this.#send('rollback');
  }

  /** After any error the client is closed: it may be cut off, or lead to a server that a failover left read-only. */
  release(): void {
    this.#client.off('error', this.#noteFailure);
    this.#client.release(this.#failure !== undefined);
  }

  streamQuery(): never {
    throw new Error('The store reads in pages, and never streams');
  }
}

export function pipelinedDriver(pool: pg.Pool, label: string): Driver {
  return {
    init: async () => {},
    async acquireConnection() {
      try {
        return new Connection(await pool.connect(), label);
      } catch (error) {
        throw storeFailure(label, error);
      }
    },
    beginTransaction: async (connection: Connection) => connection.begin(),
    commitTransaction: (connection: Connection) => connection.commit(),
    rollbackTransaction: (connection: Connection) => connection.rollback(),
    releaseConnection: async (connection: Connection) => connection.release(),
    destroy: () => pool.end(),
  };
}
