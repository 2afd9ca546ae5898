import { type Selectable, sql } from 'kysely';
import { PushpaceError } from '../contract/errors.js';
import { deleteChunks, readChunkBlocks } from './chunks.js';
import { breathe, type Sql } from './database.js';
import { slow } from './hints.js';
import { addProgress, noCounts } from './progress.js';
import { appendResults, packResults } from './results.js';
import { kindOfQueue, mark, type Result, wasIntended } from './rows.js';
import type { CampaignState, Counts, Schema } from './schema.js';
import { type Scope, withScopeLock } from './scope.js';
import { reapWorkers } from './workers.js';

/** How a campaign's rows are sent. */
export interface CampaignSpec {
  /** A template's source. Absent when each row has a message of its own. */
  message?: unknown;
  dryRun: boolean;
  atMostOnce: boolean;
  /** Deadlines are the user's own, and are written to each platform's lifetime. */
  expires: boolean;
  quietWindows: boolean;
  /** `zone` stands in for a row that has none. */
  night?: { fromMinute: number; toMinute: number; zone: string };
  /** When its rows were last checked against the dead tokens. */
  screenedAtMs: number;
  files: string[];
  /** The `--at` and other options that it was given, to which a second command is held. */
  at?: number;
  terms?: Record<string, string>;
}

export interface CampaignHeader {
  lane: number;
  dryRun: boolean;
  quietWindows: boolean;
  startsAtMs: number;
  plannedEndMs: number;
  /** The last of its deadlines. */
  deadlineMs: number;
  skipped: Record<string, number>;
}

export interface CampaignRecord {
  id: number;
  name: string;
  fingerprint: string;
  /** Null once retention has removed its rows. */
  audience: number | null;
  createdAtMs: number;
  activeAtMs: number;
  header: CampaignHeader;
  state: CampaignState;
  cause: string | null;
  rate: number | null;
  counts: Counts;
  maybeSent: number;
}

export interface CampaignFilter {
  id?: number;
  name?: string;
  fingerprint?: string;
  states?: CampaignState[];
  limit?: number;
}

/** The newest first. The single sends are only found by their id. */
export async function listCampaigns(sql: Sql, scope: Scope, filter: CampaignFilter): Promise<CampaignRecord[]> {
  let query = sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(['id', 'name', 'fingerprint', 'audience', 'created_at', 'header'])
    .selectAll('progress')
    .where('campaigns.scope', '=', scope.id)
    .where('id', filter.id === undefined ? '<>' : '=', filter.id ?? scope.singles);
  if (filter.name !== undefined) query = query.where('name', '=', filter.name);
  if (filter.fingerprint !== undefined) query = query.where('fingerprint', '=', filter.fingerprint);
  if (filter.states) query = query.where('state', 'in', filter.states);
  const rows = await query
    .orderBy('id', 'desc')
    .limit(filter.limit ?? 1)
    .execute();
  return rows.map(campaignRecord);
}

/** A campaign's webhook event stores one of these, so a new column also goes in the trigger that adds the event. */
export type CampaignRow = Pick<
  Selectable<Schema['campaigns']>,
  'id' | 'name' | 'fingerprint' | 'audience' | 'created_at' | 'header'
> &
  Omit<Selectable<Schema['progress']>, 'campaign' | 'scope' | 'forced'>;

export function campaignRecord(row: CampaignRow): CampaignRecord {
  const { id, name, fingerprint, audience, state, cause, rate } = row;
  const counts = noCounts();
  for (const key of Object.keys(counts) as (keyof Counts)[]) counts[key] = row[key];
  return {
    id,
    name,
    fingerprint,
    audience,
    state,
    cause,
    rate,
    counts,
    createdAtMs: row.created_at,
    activeAtMs: row.active_at,
    maybeSent: row.maybe_sent,
    header: JSON.parse(row.header),
  };
}

export async function readSpec(scope: Scope, campaign: number): Promise<CampaignSpec> {
  const { spec } = await scope.db.sql
    .selectFrom('campaigns')
    .select('spec')
    .where('id', '=', campaign)
    .executeTakeFirstOrThrow();
  return JSON.parse(spec);
}

/** When the first of its unfinished rows was or will be due. */
export async function firstDueAtMs(sql: Sql, campaign: number): Promise<number> {
  const { dueAtMs } = await sql
    .selectFrom('chunks')
    .select(({ fn }) => fn.min<number | null>('due_at').as('dueAtMs'))
    .where('campaign', '=', campaign)
    .executeTakeFirstOrThrow();
  return dueAtMs ?? 0;
}

export interface NewCampaign {
  name: string;
  fingerprint: string;
  audience: number;
  header: CampaignHeader;
  spec: CampaignSpec;
  rate?: number;
  total: number;
  /** By the audience's cohort numbers. */
  cohorts: { count: number; queue: number; startMs: number; deadlineMs: number }[];
}

/** Makes a chunk for each of the audience's blocks, without reading or copying a row. Call it under the launch lock. */
export async function insertCampaign(trx: Sql, scope: Scope, campaign: NewCampaign): Promise<number> {
  const { name, fingerprint, audience, total } = campaign;
  const nowMs = scope.db.now();
  const present = await scope.db.dialect
    .lock(trx.selectFrom('audiences').select('id').where('id', '=', audience).where('touched_at', '>', 0))
    .executeTakeFirst();
  if (!present) throw new PushpaceError('not-found', 'The audience was removed before the campaign could start');
  const { id } = await trx
    .insertInto('campaigns')
    .values({
      scope: scope.id,
      name,
      fingerprint,
      audience,
      created_at: nowMs,
      header: JSON.stringify(campaign.header),
      spec: JSON.stringify(campaign.spec),
    })
    .returning('id')
    .executeTakeFirstOrThrow();
  const pending = campaign.cohorts.reduce((sum, { count }) => sum + count, 0);
  if (pending > 0) {
    const cohorts = campaign.cohorts.map(
      ({ queue, startMs, deadlineMs }, cohort) =>
        sql`(${sql.join([cohort, queue, Math.floor(startMs), Math.floor(deadlineMs)].map((value) => sql.lit(value)))})`,
    );
    await sql`${slow} with cohorts (cohort, queue, due_at, deadline) as (values ${sql.join(cohorts)})
      insert into ${sql.table('chunks')} (campaign, block, queue, route, due_at, deadline, remaining, marks)
      select ${sql.lit(id)}, blocks.id, queue, '', due_at, deadline, size, ''
      from ${sql.table('blocks')} join cohorts on cohorts.cohort = blocks.cohort where audience = ${audience} order by blocks.id`.execute(
      trx,
    );
  }
  await trx
    .insertInto('progress')
    .values({
      ...noCounts(),
      total,
      pending,
      skipped: total - pending,
      campaign: id,
      scope: scope.id,
      state: pending > 0 ? 'running' : 'finished',
      rate: campaign.rate ?? null,
      forced: 0,
      maybe_sent: 0,
      active_at: nowMs,
    })
    .execute();
  return id;
}

/** The states that each may be entered from. `halted` and `finished` are entered by a commit. */
const sources = {
  running: ['running', 'paused', 'halted'],
  paused: ['running'],
  cancelled: ['running', 'paused', 'halted'],
} satisfies Partial<Record<CampaignState, CampaignState[]>>;

/** Does nothing from a state that cannot lead there. */
export async function moveCampaign(
  trx: Sql,
  scope: Scope,
  campaign: number,
  state: keyof typeof sources,
  forced = false,
): Promise<void> {
  await trx
    .updateTable('progress')
    .set({ state, cause: null, active_at: scope.db.now(), ...(forced && { forced: 1 }) })
    .where('campaign', '=', campaign)
    .where('state', 'in', sources[state])
    .execute();
}

export async function setCampaignRate(trx: Sql, campaign: number, rate: number | null): Promise<void> {
  await trx.updateTable('progress').set({ rate }).where('campaign', '=', campaign).execute();
}

const chunksPerSweep = 500;

/** Counts a cancelled campaign's free chunks as cancelled. Held ones follow when their holders let go. */
export async function sweepCancelled(scope: Scope, campaign: number): Promise<void> {
  await withScopeLock(scope, (trx, _pace, nowMs) => reapWorkers(trx, scope, nowMs));
  while ((await scope.db.write((trx) => sweep(trx, scope, campaign))) === chunksPerSweep) await breathe();
}

async function sweep(trx: Sql, scope: Scope, campaign: number): Promise<number> {
  const free = trx
    .selectFrom('chunks')
    .select(['id', 'block', 'queue', 'marks', 'remaining'])
    .where('campaign', '=', campaign)
    .where('holder', 'is', null);
  const chunks = await scope.db.dialect.lock(free.limit(chunksPerSweep), 'skip').execute();
  if (chunks.length === 0) return 0;

  // Rows that may have been sent, by a crashed worker or with no clear answer, must still say so.
  const doubtful = chunks.filter(
    ({ queue, marks }) => kindOfQueue(queue).retry || Buffer.from(marks).some(wasIntended),
  );
  const groups = new Map<number, Result[]>();
  for (const { block, marks, rows } of doubtful.map(await readChunkBlocks(trx, doubtful))) {
    for (const [index, { home = block, slot = index, attempts = 0, maybeSent }] of rows.entries()) {
      const code = marks.charCodeAt(index);
      if (code === mark.done || !(wasIntended(code) || maybeSent)) continue;
      const results = groups.get(home) ?? [];
      results.push({ slot, outcome: 'cancelled', attempts, maybeSent: true });
      groups.set(home, results);
    }
  }
  const packed = packResults(
    [...groups].map(([block, results]) => ({ campaign, block, results })),
    scope.db.now(),
  );
  await appendResults(trx, packed);
  // An audience's blocks are never deleted with a chunk, so there is no need to find out which are its own.
  await deleteChunks(
    trx,
    chunks.map((chunk) => ({ ...chunk, ownsBlock: true })),
  );
  const cancelled = chunks.reduce((sum, { remaining }) => sum + remaining, 0);
  const maybeSent = packed.reduce((sum, { size }) => sum + size, 0);
  await addProgress(trx, scope, campaign, { cancelled, maybeSent }, true);
  return chunks.length;
}
