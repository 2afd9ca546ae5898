// Single sends: taken in groups, found again by address or by key.
import { randomBytes } from 'node:crypto';
import { type Chunk, insertChunks, type NewChunk } from './chunks.js';
import { type Sql, slices } from './database.js';
import { knownDead } from './dead.js';
import { addProgress } from './progress.js';
import { readResults } from './results.js';
import { type Address, allQueues, intoBlocks, isFanout, marksOf, queueOf, type Result, type Row } from './rows.js';
import { changeDocument, readDocuments, type Scope } from './scope.js';
import { holdLease, type Stamp } from './workers.js';

export interface Single {
  row: Row & { deadline: number };
  lane: number;
  /** A second message with this key is not sent. `digest` tells whether it was the same message. */
  key?: { name: string; digest: string };
  /** A later message with this key withdraws this one, if it is still waiting. */
  replaces?: string;
}

/** Where each single send is, whether it was there already, or that its key stands for another message. */
export type Placement = (Address & { repeat: boolean }) | 'key-conflict';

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
export function submit(
  scope: Scope,
  stamp: Stamp,
  singles: readonly Single[],
  marks: ReadonlyMap<Row, number>,
): Promise<Submitted> {
  const { db } = scope;
  return db.write(async (trx) => {
    await holdLease(trx, stamp);
    const names = singles.flatMap(({ key, replaces }) => [...(key ? [key.name] : []), ...(replaces ? [replaces] : [])]);
    // The progress row makes two processes with the same key take turns.
    if (names.length > 0) await addProgress(trx, scope, scope.singles, {});
    const known = await readKeys(trx, scope, names);

    const firstWithKey = new Map<string, Single>();
    const fresh = singles.filter((single) => {
      const name = single.key?.name;
      if (name === undefined) return true;
      if (known.has(name) || firstWithKey.has(name)) return false;
      firstWithKey.set(name, single);
      return true;
    });

    const byQueue = new Map<number, Single['row'][]>();
    for (const { row, lane } of fresh) {
      const queue = queueOf({ lane, retry: false, fanout: isFanout(row) });
      const rows = byQueue.get(queue);
      if (rows) rows.push(row);
      else byQueue.set(queue, [row]);
    }
    const planned = [...byQueue].flatMap(([queue, all]) =>
      [...intoBlocks(all)].map((rows): NewChunk => {
        const heldMarks = marksOf(rows, marks);
        const deadline = Math.min(...rows.map((row) => row.deadline));
        return {
          campaign: scope.singles,
          queue,
          route: '',
          dueAt: 0,
          deadline,
          rows,
          marks: heldMarks,
          holder: heldMarks === undefined ? undefined : stamp.worker,
        };
      }),
    );
    const chunks = await insertChunks(trx, planned);
    const addresses = new Map<Row, Address>();
    for (const { block, rows } of chunks) for (const [slot, row] of rows.entries()) addresses.set(row, { block, slot });

    const written = new Map<string, Address & { digest: string }>();
    const superseded: Withdrawal[] = [];
    const placements = singles.map(({ row, key, replaces }): Placement => {
      const address = addresses.get(row);
      if (!address) return repeatOf(key, key && (known.get(key.name) ?? written.get(key.name))) ?? 'key-conflict';
      if (key) written.set(key.name, { ...address, digest: key.digest });
      if (replaces) {
        const older = written.get(replaces) ?? known.get(replaces);
        if (older) superseded.push({ block: older.block, slot: older.slot, reason: 'superseded' });
        written.set(replaces, { ...address, digest: '' });
      }
      return { block: address.block, slot: address.slot, repeat: false };
    });
    await writeKeys(trx, scope, written);
    await withdraw(trx, scope, superseded);

    const held = chunks.filter((_, index) => planned[index]?.holder);
    const dead = await knownDead(
      trx,
      scope,
      held.flatMap(({ rows }) => rows.map(({ target }) => target)),
    );
    const { pending } = await addProgress(trx, scope, scope.singles, { taken: fresh.length }, true);
    return {
      placements,
      held,
      queued: planned.filter(({ holder }) => !holder).map(({ queue }) => queue),
      dead,
      superseded,
      pending,
    };
  });
}

/** Where those are that were taken before under the same key. */
export async function findRepeats(scope: Scope, singles: readonly Single[]): Promise<(Placement | undefined)[]> {
  const known = await readKeys(
    scope.db.sql,
    scope,
    singles.flatMap(({ key }) => key?.name ?? []),
  );
  return singles.map(({ key }) => repeatOf(key, key && known.get(key.name)));
}

const repeatOf = (key: Single['key'], earlier: (Address & { digest: string }) | undefined): Placement | undefined =>
  earlier &&
  (earlier.digest === key?.digest ? { block: earlier.block, slot: earlier.slot, repeat: true } : 'key-conflict');

async function readKeys(
  trx: Sql,
  scope: Scope,
  names: readonly string[],
): Promise<Map<string, Address & { digest: string }>> {
  const known = new Map<string, Address & { digest: string }>();
  for (const some of slices(names)) {
    const rows = await trx
      .selectFrom('keys')
      .select(['key', 'block', 'slot', 'digest'])
      .where('scope', '=', scope.id)
      .where('key', 'in', some)
      .execute();
    for (const row of rows) known.set(row.key, row);
  }
  return known;
}

async function writeKeys(trx: Sql, scope: Scope, keys: Map<string, Address & { digest: string }>): Promise<void> {
  for (const some of slices([...keys])) {
    await trx
      .insertInto('keys')
      .values(some.map(([key, place]) => ({ scope: scope.id, key, ...place })))
      .onConflict((conflict) =>
        conflict
          .columns(['scope', 'key'])
          .doUpdateSet(({ ref }) => ({ block: ref('excluded.block'), slot: ref('excluded.slot') })),
      )
      .execute();
  }
}

/** Whoever holds or next claims these rows cancels them. Returns those that had settled already. */
export async function withdraw(trx: Sql, scope: Scope, withdrawals: readonly Withdrawal[]): Promise<Withdrawal[]> {
  const results = await readResults(trx, scope.singles, [...new Set(withdrawals.map(({ block }) => block))]);
  const resultOf = ({ block, slot }: Address) => results.get(block)?.[slot];
  const isPending = (one: Address) => (resultOf(one)?.outcome ?? 'pending') === 'pending';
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
      await trx
        .updateTable('chunks')
        .set({ deadline: 0 })
        .where('id', 'in', scope.db.dialect.lock(place, 'skip'))
        .execute();
    }
  }
  return withdrawals.filter((one) => !isPending(one));
}

/** For single sends that will certainly not go out, so that their callers can try again with the same keys. */
export async function freeKeys(scope: Scope, addresses: readonly Address[]): Promise<void> {
  const gone = new Set(addresses.map(({ block, slot }) => `${block} ${slot}`));
  for (const blocks of slices([...new Set(addresses.map(({ block }) => block))])) {
    const keys = await scope.db.sql.selectFrom('keys').selectAll().where('block', 'in', blocks).execute();
    for (const some of slices(keys.filter(({ block, slot }) => gone.has(`${block} ${slot}`)))) {
      await scope.db.write(async (trx) => {
        await addProgress(trx, scope, scope.singles, {});
        const names = some.map(({ key }) => key);
        await trx
          .deleteFrom('keys')
          .where('scope', '=', scope.id)
          .where('key', 'in', names)
          .where('block', 'in', blocks)
          .execute();
      });
    }
  }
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
    .select('size')
    .where('campaign', '=', scope.singles)
    .where('block', '=', block)
    .executeTakeFirst();
  const result = (await readResults(sql, scope.singles, [block])).get(block)?.[slot];
  return result ?? (waiting && slot < waiting.size ? { slot, outcome: 'pending', attempts: 0 } : undefined);
}
