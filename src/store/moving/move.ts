// Moves a whole store into another. Each step is one commit, and after none of them can both stores be opened:
//
//   step      source    target
//   1 reserve open      arriving   The target gives out no lease.
//   2 close   leaving   arriving   The source takes no write, so its pages agree with each other.
//     the rows are copied
//   3 commit  left      arriving   From here on the move cannot be given up.
//   4 open    left      open
//
// A move that was cut short anywhere is mended by making it again, from the first step.
import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { Alongside } from '../access/audit.js';
import type { Database, Sql } from '../database.js';
import { slow } from '../drivers/hints.js';
import { endDeadLease } from '../fleet/workers.js';
import { type Schema, tables } from '../schema.js';
import { closedByMove } from './closed.js';
import { listLeases, refuseIfAnyIsLive } from './leases.js';
import { checkRowsArrived, copyRows, isEmpty, type Write } from './rows.js';

type Move = Schema['moves'];

const closedInSource = tables.filter((table) => table !== 'moves');

/** Runs `work` while no other process can change the store's part in a move. */
function withMove<T>(db: Database, work: (trx: Sql, move: Move | undefined) => Promise<T>): Promise<T> {
  return db.write(async (trx) => {
    // There may be no move to lock, and every store has this row.
    const lock = db.dialect.lock(trx.selectFrom('pushpace_format').select('version').where('version', '=', 1));
    await sql`${slow} select version from ${lock} as locked`.execute(trx);
    return work(trx, await trx.selectFrom('moves').selectAll().executeTakeFirst());
  });
}

async function writeMove(trx: Sql, move: Move): Promise<void> {
  await trx.deleteFrom('moves').execute();
  await trx.insertInto('moves').values(move).execute();
}

/** Transactions that fail once a later attempt has taken the store over, or the move has been cancelled. */
function writesOf(db: Database, { attempt }: Move): Write {
  return (work) =>
    withMove(db, async (trx, move) => {
      if (move?.attempt === attempt) return work(trx);
      throw new PushpaceError('conflict', 'This copy was cancelled, or another has taken its place');
    });
}

/** Throws unless it can be copied now. Returns the move that it is in already, if it is. */
export function checkSource(db: Database): Promise<Move | undefined> {
  return withMove(db, async (trx, move) => {
    if (move?.stage === 'arriving') throw closedByMove(db.dialect.label, move);
    if (await isEmpty(trx)) throw invalid(`The store ${db.dialect.label} is empty, so there is nothing to copy`);
    refuseIfAnyIsLive(db, await listLeases(trx, db));
    return move;
  });
}

/** A path can lead to one store today and another tomorrow, so a source is known by something random that it holds. */
async function identityOf({ sql }: Database): Promise<string> {
  const scope = await sql.selectFrom('scopes').select('salt').orderBy('id').limit(1).executeTakeFirst();
  const key = await sql.selectFrom('api_keys').select('digest').orderBy('digest').limit(1).executeTakeFirst();
  return scope?.salt ?? key?.digest ?? '';
}

async function reserveTarget(source: Database, target: Database): Promise<Move> {
  const earlier = await checkSource(source);
  const identity = await identityOf(source);
  const other = source.dialect.label;
  return withMove(target, async (trx, found) => {
    if (earlier?.stage === 'left' && earlier.target !== found?.target) throw closedByMove(other, earlier);
    const isOwnLeftover = found?.stage === 'arriving' && found.source === identity;
    if (!found) await target.dialect.tables.refuseWrites(trx, ['workers'], `${other} is being copied into it`);
    if (!isOwnLeftover && (found || !(await isEmpty(trx)))) {
      throw new PushpaceError(
        'conflict',
        `The store ${target.dialect.label} is not empty. Copy to a new file, or to a database that has no tables of pushpace's`,
      );
    }
    const names = { source: identity, target: found?.target ?? randomUUID(), attempt: randomUUID() };
    const move: Move = { stage: 'arriving', other, ...names };
    await writeMove(trx, move);
    return move;
  });
}

function closeSource(db: Database, move: Move, other: string): Promise<void> {
  return withMove(db, async (trx, earlier) => {
    const hasLeft = earlier?.stage === 'left';
    if (hasLeft && earlier.target !== move.target) throw closedByMove(db.dialect.label, earlier);
    if (earlier) await db.dialect.tables.allowWrites(trx, closedInSource);
    await db.dialect.tables.refuseWrites(trx, closedInSource, `it has been closed, to be moved to ${other}`);
    // Only now can nobody join.
    refuseIfAnyIsLive(db, await listLeases(trx, db));
    await writeMove(trx, { ...move, stage: hasLeft ? 'left' : 'leaving', other });
  });
}

async function reopenSource(trx: Sql, db: Database): Promise<void> {
  await db.dialect.tables.allowWrites(trx, closedInSource);
  await trx.deleteFrom('moves').execute();
}

interface MoveOptions {
  onTable(table: string): void;
  /** Joins the commit that opens the target. */
  alongside: Alongside;
}

/** Returns how many rows it copied. */
export async function moveStore(source: Database, target: Database, options: MoveOptions): Promise<number> {
  const move = await reserveTarget(source, target);
  const inTarget = writesOf(target, move);
  let rows: number;
  try {
    await closeSource(source, move, target.dialect.label);
    await copyRows(source, target, inTarget, options.onTable);
    rows = await checkRowsArrived(source, target);
    await writesOf(source, move)((trx) => trx.updateTable('moves').set({ stage: 'left' }).execute());
  } catch (error) {
    // If this fails too, the source says what to do when it is next opened.
    await withMove(source, async (trx, now) => {
      if (now?.attempt === move.attempt && now.stage === 'leaving') await reopenSource(trx, source);
    }).catch(() => {});
    throw error;
  }
  const leases = await listLeases(source.sql, source);
  await inTarget(async (trx) => {
    await target.dialect.tables.allowWrites(trx, ['workers']);
    for (const lease of leases) await endDeadLease(trx, lease);
    await trx.deleteFrom('moves').execute();
    await options.alongside(trx);
  });
  return rows;
}

/** Opens a source again whose move is not yet committed. Returns where that was to, or nothing if it had none. */
export function cancelMove(db: Database, alongside: Alongside): Promise<string | undefined> {
  return withMove(db, async (trx, move) => {
    if (!move) return undefined;
    if (move.stage !== 'leaving') throw closedByMove(db.dialect.label, move);
    await reopenSource(trx, db);
    await alongside(trx);
    return move.other;
  });
}
