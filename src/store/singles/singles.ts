// Single sends: taken in groups, found again by address or by key.

import { randomBytes } from 'node:crypto';
import { invariant } from '../../runtime/invariant.js';
import { addProgress } from '../campaigns/progress.js';
import { readResults } from '../campaigns/results.js';
import { type Sql, slices } from '../database.js';
import { holdLease, type Stamp } from '../fleet/workers.js';
import { knownDead } from '../people/dead.js';
import { type Chunk, insertChunks, type NewChunk } from '../queue/chunks.js';
import { mark, marksOf, wasIntended } from '../queue/marks.js';
import { allQueues, queueOf } from '../queue/queues.js';
import { placeAmongCampaigns } from '../replace/keys.js';
import { type Address, intoBlocks, isFanout, type Result, type Row } from '../rows/row.js';
import { changeDocument, readDocuments, type Scope } from '../scope.js';
import { Keys, type KeyTable, lockKeys, readKeys } from './keys.js';
import { type Origin, Origins } from './origins.js';
import { keepRecipients } from './recipients.js';

export interface Single {
  row: Row & { deadline: number };
  lane: number;
  /** A second message with this key is not sent. `digest` tells whether it was the same message. */
  key?: { name: string; digest: string };
  /** A later message with this key withdraws this one, if it is still waiting. */
  replaces?: string;
  /** Stored beside it, to show that the store still has the commit that took this message. */
  marker?: string;
  /** A second offer with this origin is the same send, from a client that never got its receipt. */
  origin?: Origin;
}

/**
 * Where each single send is and whether it was there already, or that its key stands for another message. One that was
 * there already is `own` if it was found by its origin, and so is not an earlier caller's.
 */
export type Placement = (Address & { repeat: boolean; own?: boolean }) | 'key-conflict';

export interface Withdrawal extends Address {
  reason: string;
}

export interface Submitted {
  placements: Placement[];
  /** The chunks that the worker took on the spot. */
  held: Chunk[];
  /** The queues that the rest went into. */
  queued: number[];
  dead: Set<string>;
  superseded: Withdrawal[];
  pending: number;
}

/** What the ids of a scope's single sends are signed with. Unlike the scope's salt, it never leaves the store. */
export async function idSecret(scope: Scope): Promise<string> {
  const known = (await readDocuments(scope.db.sql, scope)).idSecret as string | undefined;
  return known ?? changeDocument<string>(scope, 'idSecret', (secret) => secret ?? randomBytes(16).toString('hex'));
}

/** `marks` has the rows that the worker takes on the spot, each with its first mark. */
export async function submit(
  scope: Scope,
  stamp: Stamp,
  singles: readonly Single[],
  marks: ReadonlyMap<Row, number>,
): Promise<Submitted> {
  const { db } = scope;
  const { failover } = db.dialect;
  const { server, ...submitted } = await db.write(async (trx) => {
    const server = await holdLease(trx, stamp, failover?.server());
    // A failover that lost none of this process's writes goes unnoticed, but may have lost another's single sends. The
    // next addresses would then be theirs.
    const mayHaveFailedOver = failover !== undefined && server !== db.singlesServer;
    const hasKeys = singles.some(({ key, replaces, origin }) => key || replaces || origin);
    if (hasKeys || mayHaveFailedOver) await lockKeys(trx, scope);
    if (mayHaveFailedOver) await failover.skipIds(trx, 'blocks');
    const keys = await readKeysOf(trx, scope, singles);
    const fresh = withoutRepeats(singles, keys);
    if (hasKeys) await placeAmongCampaigns(trx, scope, fresh);

    const planned = chunksOf(scope, fresh, 0);
    for (const chunk of planned) {
      chunk.marks = marksOf(chunk.rows, marks);
      if (chunk.marks !== undefined) chunk.holder = stamp.worker;
    }
    const chunks = await insertChunks(trx, planned);
    await keepRecipients(trx, scope, chunks);
    const { placements, superseded } = place(singles, chunks, keys);
    await keys.write();
    await withdraw(trx, scope, superseded);

    const held = chunks.filter((_, index) => planned[index]?.holder);
    const queued = planned.filter(({ holder }) => !holder).map(({ queue }) => queue);
    const heldTargets = held.flatMap(({ rows }) => rows.map(({ target }) => target));
    const dead = await knownDead(trx, scope, heldTargets);
    const { pending } = await addProgress(trx, scope, scope.singles, { taken: fresh.length }, true);
    return { server, placements, held, queued, dead, superseded, pending };
  });
  db.singlesServer = server;
  return submitted;
}

export type KeysOfSingles = Awaited<ReturnType<typeof readKeysOf>>;

/** What the store has under these single sends' names. Their markers are new, so those are not looked for. */
export async function readKeysOf(sql: Sql, scope: Scope, singles: readonly Single[]) {
  const read = <Table extends KeyTable>(table: Table, keyOf: (single: Single) => string | undefined) =>
    readKeys(
      sql,
      scope,
      table,
      singles.flatMap((single) => keyOf(single) ?? []),
    );
  const tables = {
    idempotency: await read('idempotency_keys', ({ key }) => key?.name),
    replace: await read('replace_keys', ({ replaces }) => replaces),
    origins: new Origins(await read('single_origins', ({ origin }) => origin?.key)),
    markers: new Keys('submission_markers'),
  };
  return {
    ...tables,
    async write(): Promise<void> {
      for (const table of Object.values(tables)) await table.write(sql, scope);
    },
  };
}

function withoutRepeats(singles: readonly Single[], { idempotency, origins }: KeysOfSingles): Single[] {
  const seen = new Set<string>();
  function isFirst(name: string): boolean {
    if (seen.has(name)) return false;
    seen.add(name);
    return true;
  }
  return singles.filter(({ key, origin }) => {
    if (origin && (origins.find(origin) || !isFirst(`${origin.key} ${origin.number}`))) return false;
    return !key || (!idempotency.get(key.name) && isFirst(key.name));
  });
}

/** Sorts single sends into their queues, and cuts each queue into chunks that nobody holds. */
export function chunksOf(scope: Scope, singles: readonly Single[], dueAt: number): NewChunk[] {
  const byQueue = new Map<number, Single['row'][]>();
  for (const { row, lane } of singles) {
    const queue = queueOf({ lane, retry: false, fanout: isFanout(row) });
    const rows = byQueue.get(queue);
    if (rows) rows.push(row);
    else byQueue.set(queue, [row]);
  }
  return [...byQueue].flatMap(([queue, all]) =>
    [...intoBlocks(all)].map((rows) => {
      const deadline = Math.min(...rows.map((row) => row.deadline));
      return { campaign: scope.singles, queue, route: '', dueAt, deadline, rows };
    }),
  );
}

/** Gives the new single sends their keys. Says where each one is, and which older ones they supersede. */
function place(singles: readonly Single[], chunks: readonly Chunk[], keys: KeysOfSingles) {
  const addresses = new Map<Row, Address>();
  for (const { block, rows } of chunks) for (const [slot, row] of rows.entries()) addresses.set(row, { block, slot });
  const superseded: Withdrawal[] = [];
  const placements = singles.map((single): Placement => {
    const { row, key, replaces, marker, origin } = single;
    const address = addresses.get(row);
    if (!address) {
      const repeat = repeatOf(single, keys);
      invariant(repeat, 'a single send that was not stored repeats a key or an origin');
      return repeat;
    }
    const { block, slot } = address;
    if (origin) keys.origins.add(origin, address);
    if (marker && block < (keys.markers.get(marker)?.block ?? Number.POSITIVE_INFINITY))
      keys.markers.set(marker, address);
    if (key) keys.idempotency.set(key.name, { block, slot, message_digest: key.digest });
    if (replaces) {
      const older = keys.replace.get(replaces);
      if (older) superseded.push({ block: older.block, slot: older.slot, reason: 'superseded' });
      keys.replace.set(replaces, address);
    }
    return { block, slot, repeat: false };
  });
  return { placements, superseded };
}

/** Where those are that were taken before under the same key or origin. */
export async function findRepeats(scope: Scope, singles: readonly Single[]): Promise<(Placement | undefined)[]> {
  const keys = await readKeysOf(scope.db.sql, scope, singles);
  return singles.map((single) => repeatOf(single, keys));
}

function repeatOf({ key, origin }: Single, { idempotency, origins }: KeysOfSingles): Placement | undefined {
  const own = origin && origins.find(origin);
  if (own) return { block: own.block, slot: own.slot, repeat: true, own: true };
  const earlier = key && idempotency.get(key.name);
  if (!earlier) return undefined;
  const { block, slot, message_digest } = earlier;
  return message_digest === key.digest ? { block, slot, repeat: true } : 'key-conflict';
}

/** Whoever holds or next claims these rows cancels them. Returns those that had settled, or may have gone out, already. */
export async function withdraw(trx: Sql, scope: Scope, withdrawals: readonly Withdrawal[]): Promise<Withdrawal[]> {
  const results = await readResults(trx, scope.singles, [...new Set(withdrawals.map(({ block }) => block))]);
  const resultOf = ({ block, slot }: Address) => results.get(block)?.[slot];
  const isPending = (one: Address) => (resultOf(one)?.outcome ?? 'pending') === 'pending';
  /** Of free chunks, which have intents only if their last holder died. */
  const marksByBlock = new Map<number, string>();
  const dueTimesInDoubt = new Set<number>();
  for (const some of slices(withdrawals.filter(isPending).sort((a, b) => a.block - b.block || a.slot - b.slot))) {
    await trx
      .insertInto('withdrawals')
      .values(some)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    // A row is in its first block, or in one that is due when its record says. An overdue chunk is claimed at once.
    const free = trx
      .selectFrom('chunks')
      .select('id')
      .where('campaign', '=', scope.singles)
      .where('holder', 'is', null);
    const dueTimes = some.flatMap((one) => resultOf(one)?.dueAtMs ?? []);
    const places = [free.where('block', 'in', [...new Set(some.map(({ block }) => block))])];
    if (dueTimes.length > 0)
      places.push(free.where('queue', 'in', allQueues).where('due_at', 'in', [...new Set(dueTimes)]));
    for (const place of places) {
      const chunks = await trx
        .updateTable('chunks')
        .set({ deadline: 0 })
        .where('id', 'in', scope.db.dialect.lock(place, 'skip'))
        .returning(['block', 'due_at', 'marks'])
        .execute();
      for (const { block, due_at, marks } of chunks) {
        marksByBlock.set(block, marks);
        if (Buffer.from(marks).some(wasIntended)) dueTimesInDoubt.add(due_at);
      }
    }
  }
  return withdrawals.filter((one) => {
    const result = resultOf(one);
    if (!isPending(one) || result?.maybeSent) return true;
    // A row that has moved has no known slot, so any intent in its chunk may be for it.
    if (result?.dueAtMs !== undefined) return dueTimesInDoubt.has(result.dueAtMs);
    return wasIntended(marksByBlock.get(one.block)?.charCodeAt(one.slot));
  });
}

export async function readWithdrawals(sql: Sql, blocks: readonly number[]): Promise<Withdrawal[]> {
  const found: Withdrawal[] = [];
  for (const some of slices(blocks))
    found.push(
      ...(await sql.selectFrom('withdrawals').select(['block', 'slot', 'reason']).where('block', 'in', some).execute()),
    );
  return found;
}

/** What is known of a single send, or `undefined` if there never was one there or retention has removed it. */
export async function readSingle(scope: Scope, { block, slot }: Address): Promise<Result | undefined> {
  const { sql } = scope.db;
  // Read first, since a commit in between would delete the chunk and add the result.
  const waiting = await sql
    .selectFrom('chunks')
    .innerJoin('blocks', 'blocks.id', 'chunks.block')
    .select(['size', 'marks'])
    .where('campaign', '=', scope.singles)
    .where('block', '=', block)
    .executeTakeFirst();
  const result = (await readResults(sql, scope.singles, [block])).get(block)?.[slot];
  // Retention may have removed its result while others of its block still wait.
  const isWaiting = waiting !== undefined && slot < waiting.size && waiting.marks.charCodeAt(slot) !== mark.done;
  return result ?? (isWaiting ? { slot, outcome: 'pending', attempts: 0 } : undefined);
}
