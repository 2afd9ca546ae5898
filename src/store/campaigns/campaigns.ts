import { type Selectable, sql } from 'kysely';
import type { AudienceOrigin, ZonesRead } from '../../contract/campaign-audience.js';
import type { AudienceColumns } from '../../contract/drafts.js';
import { PushpaceError } from '../../contract/errors.js';
import type { KeyRights } from '../../contract/keys.js';
import type { Terms } from '../../contract/reruns.js';
import type { CampaignState, Counts } from '../../contract/states.js';
import type { UserIds } from '../../contract/user-ids.js';
import { bulkLane } from '../../policy/lanes.js';
import type { LocalTime } from '../../policy/local-time.js';
import { checkAudienceIsWhole } from '../audiences/audiences.js';
import { type Sql, slices } from '../database.js';
import { slow } from '../drivers/hints.js';
import { wasIntended } from '../queue/marks.js';
import { kindOfQueue } from '../queue/queues.js';
import { addCampaignKeys, type ReplaceTerms } from '../replace/keys.js';
import type { Schema } from '../schema.js';
import type { Scope } from '../scope.js';
import { lateSkips, noCounts, skipColumns } from './progress.js';

/** How a campaign's rows are sent. */
export interface CampaignSpec extends ReplaceTerms {
  /** A template's source. Absent when each row has a message of its own. */
  message?: unknown;
  /** The later versions of `message`, which itself never changes. See amendments.ts. */
  amendments?: { message: unknown; atMs: number }[];
  category?: string;
  /** No frequency cap stops it or counts it. */
  isCorrection?: boolean;
  /** By the audience's cohort numbers, for a correction and for replace keys. */
  cohorts: { queue: number; startMs?: number; deadlineMs: number }[];
  dryRun: boolean;
  atMostOnce: boolean;
  /** Deadlines are the user's own, and are written to each platform's lifetime. */
  expires: boolean;
  quietWindows: boolean;
  /** `zone` stands in for a row that has none. `cohortZones` has the zone of each of its audience's cohorts. */
  night?: { fromMinute: number; toMinute: number; zone: string; cohortZones: string[] };
  /** When its rows were last checked against the dead tokens. */
  screenedAtMs: number;
  files: string[];
  /** These two are what its plan showed, and are only for showing again. */
  origin?: Partial<AudienceOrigin>;
  zones?: ZonesRead;
  /** The start and the other options that it was given, to which a second run of the job is held. */
  at?: number;
  terms?: Terms;
  /** Its filters. */
  where?: string[];
  /** The local time that it was given, and the date that each zone got. */
  local?: LocalTime & { datesByZone: Record<string, string> };
  /** The columns that its rows kept. */
  columns?: AudienceColumns;
  userIds: UserIds;
}

export interface PendingApproval {
  /** Who launched it, and who has amended it, since it was last approved. */
  askedBy: Pick<KeyRights, 'name' | 'owner'>[];
  /** It was stopped for another cause too, which an approval does not lift. */
  isPaused: boolean;
}

interface CampaignHeader {
  lane: number;
  dryRun: boolean;
  quietWindows: boolean;
  startsAtMs: number;
  plannedEndMs: number;
  /** The last of its rows' deadlines or, if they never expire, `noDeadline`. */
  deadlineMs: number;
  /** The rate that its job last asked for, which a person may have changed since. */
  askedRate?: number;
  /** When running its job again last resumed it. */
  resumedAtMs?: number;
  category?: string;
  replaceKey?: string;
  /** For a correction, the name of the campaign that it corrects. */
  corrects?: string;
  /** It counts only in the state `awaiting-approval`. */
  approval?: PendingApproval;
  /** The rows that were skipped as its audience was read, by reason. */
  skipped: Record<string, number>;
}

export interface CampaignRecord {
  id: number;
  name: string;
  /** Null once its rows have been removed, by retention or because it was deleted. */
  audience: number | null;
  deleted: boolean;
  createdAtMs: number;
  activeAtMs: number;
  header: CampaignHeader;
  state: CampaignState;
  /** It is paused because its process was stopped, and not because a person paused it. */
  interrupted: boolean;
  cause: string | null;
  rate: number | null;
  counts: Counts;
  /** The rows that were not skipped as its audience was read. */
  recipients: number;
  skippedBy: Record<string, number>;
  maybeSent: number;
}

export interface CampaignFilter {
  id?: number;
  name?: string;
  states?: CampaignState[];
  limit?: number;
}

/** A campaign's webhook event stores one of these, so a new column also goes in the trigger that adds the event. */
export type CampaignRow = Pick<Selectable<Schema['campaigns']>, (typeof campaignColumns)[number]> &
  Omit<
    Selectable<Schema['progress']>,
    'campaign' | 'scope' | 'forced' | 'version' | 'lane' | 'forgotten' | `mark_${string}` | `earlier_${string}`
  >;

const campaignColumns = ['id', 'name', 'audience', 'created_at', 'header', 'deleted'] as const;

const sumOf = (counts: Record<string, number>) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/** They add up to `skipped`. Any that were not counted under a reason are `other`. */
function skippedByReason(row: CampaignRow, header: CampaignHeader): Record<string, number> {
  const byReason = { ...header.skipped };
  for (const reason of lateSkips)
    if (row[skipColumns[reason]] > 0) byReason[reason] = (byReason[reason] ?? 0) + row[skipColumns[reason]];
  const other = row.skipped - sumOf(byReason);
  return other > 0 ? { ...byReason, other } : byReason;
}

export function campaignRecord(row: CampaignRow): CampaignRecord {
  const { id, name, audience, state, cause, rate } = row;
  const counts = noCounts();
  for (const key of Object.keys(counts) as (keyof Counts)[]) counts[key] = row[key];
  // The single sends have an empty one.
  const header: CampaignHeader = { skipped: {}, ...JSON.parse(row.header) };
  return {
    id,
    name,
    audience,
    deleted: row.deleted === 1,
    state,
    interrupted: state === 'paused' && row.interrupted === 1,
    cause,
    rate,
    counts,
    recipients: counts.total - sumOf(header.skipped),
    skippedBy: skippedByReason(row, header),
    createdAtMs: row.created_at,
    activeAtMs: row.active_at,
    maybeSent: row.maybe_sent,
    header,
  };
}

/** Selects what `campaignRecord` takes. */
export const selectCampaigns = (sql: Sql) =>
  sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(campaignColumns)
    .selectAll('progress');

/** The newest first. The single sends are only found by their id, and a deleted campaign by its id or name. */
export async function listCampaigns(sql: Sql, scope: Scope, filter: CampaignFilter): Promise<CampaignRecord[]> {
  let query = selectCampaigns(sql)
    .where('campaigns.scope', '=', scope.id)
    .where('id', filter.id === undefined ? '<>' : '=', filter.id ?? scope.singles);
  if (filter.name !== undefined) query = query.where('name', '=', filter.name);
  else if (filter.id === undefined) query = query.where('deleted', '=', 0);
  if (filter.states) query = query.where('state', 'in', filter.states);
  const rows = await query
    .orderBy('id', 'desc')
    .limit(filter.limit ?? 1)
    .execute();
  return rows.map(campaignRecord);
}

/** Those of the named campaigns that are in any state but `running`, or that the store has forgotten. */
export async function namesNotRunning(scope: Scope, names: readonly string[]): Promise<string[]> {
  const notRunning = new Set(names);
  for (const some of slices(names)) {
    const rows = await scope.db.sql
      .selectFrom('campaigns')
      .innerJoin('progress', 'progress.campaign', 'campaigns.id')
      .select('name')
      .where('campaigns.scope', '=', scope.id)
      .where('name', 'in', some)
      .where('state', '=', 'running')
      .execute();
    for (const { name } of rows) notRunning.delete(name);
  }
  return [...notRunning];
}

/** Inside a transaction, pass it as `sql`. */
export async function readSpec(scope: Scope, campaign: number, sql: Sql = scope.db.sql): Promise<CampaignSpec> {
  const { spec } = await sql
    .selectFrom('campaigns')
    .select('spec')
    .where('id', '=', campaign)
    .executeTakeFirstOrThrow(
      () => new PushpaceError('not-found', 'The store has lost this campaign, as after a failover'),
    );
  return JSON.parse(spec);
}

/** Whether some of its unfinished rows have an intent, and so may have gone out with nothing recorded. */
export async function hasIntents(sql: Sql, campaign: number): Promise<boolean> {
  const started = sql.selectFrom('chunks').select('marks').where('campaign', '=', campaign).where('marks', '<>', '');
  return (await started.execute()).some(({ marks }) => Buffer.from(marks).some(wasIntended));
}

/** By campaign, when the first of its unfinished rows that have not expired was or will be due. */
export async function readDueTimes(
  sql: Sql,
  campaigns: readonly number[],
  nowMs: number,
): Promise<Map<number, number>> {
  const times = new Map<number, number>();
  for (const some of slices(campaigns)) {
    const firstDue = sql
      .selectFrom('chunks')
      .select(({ fn }) => ['campaign', fn.min<number>('due_at').as('dueAtMs')])
      .where('campaign', 'in', some)
      .where('deadline', '>', nowMs)
      .groupBy('campaign');
    // Free chunks and held ones are in different indexes.
    const both = firstDue.where('holder', 'is', null).unionAll(firstDue.where('holder', 'is not', null));
    for (const { campaign, dueAtMs } of await both.execute())
      times.set(campaign, Math.min(dueAtMs, times.get(campaign) ?? dueAtMs));
  }
  return times;
}

export interface NewCampaign {
  name: string;
  /** Absent for a campaign that never counts as an earlier run of a job. */
  messageDigest?: string;
  audience: number;
  /** It goes only to these rows of the audience. */
  correction?: { of: number; blocks: readonly CorrectionBlock[] };
  header: CampaignHeader;
  spec: Omit<CampaignSpec, 'cohorts'>;
  rate?: number;
  /** How long its rows are kept after it has ended, if that is not left to its scope. */
  keepMs?: number;
  total: number;
  /** As the audience's summary has it. */
  indexRows?: number;
  /** By the audience's cohort numbers. */
  cohorts: { count: number; queue: number; startMs: number; deadlineMs: number }[];
}

/** A correction's part of one block. Its own rows are marked as waiting, and the others as done. */
export interface CorrectionBlock {
  block: number;
  cohort: number;
  size: number;
  marks: string;
}

/** Makes a chunk for each of the audience's blocks, without reading or copying a row. Call it under the launch lock. */
export async function insertCampaign(trx: Sql, scope: Scope, campaign: NewCampaign): Promise<number> {
  const { name, messageDigest, audience, total, correction } = campaign;
  const nowMs = scope.db.now();
  const present = await scope.db.dialect
    .lock(trx.selectFrom('audiences').select('id').where('id', '=', audience).where('touched_at', '>', 0))
    .executeTakeFirst();
  if (!present) throw new PushpaceError('not-found', 'The audience was removed before the campaign could start');
  if (!correction) await checkAudienceIsWhole(trx, audience, campaign);
  await scope.db.dialect.failover?.skipIds(trx, 'campaigns');
  const { id } = await trx
    .insertInto('campaigns')
    .values({
      scope: scope.id,
      name,
      message_digest: messageDigest ?? '',
      audience,
      created_at: nowMs,
      keep_ms: campaign.keepMs ?? null,
      header: JSON.stringify(campaign.header),
      corrects: correction?.of ?? null,
      spec: JSON.stringify({
        cohorts: campaign.cohorts.map(({ queue, startMs, deadlineMs }) => ({ queue, startMs, deadlineMs })),
        ...campaign.spec,
        isCorrection: correction && true,
      }),
    })
    .returning('id')
    .executeTakeFirstOrThrow();
  const { spec, header } = campaign;
  await addCampaignKeys(trx, scope, id, spec, spec.at === undefined && !spec.local ? nowMs : header.startsAtMs);
  const pending = campaign.cohorts.reduce((sum, { count }) => sum + count, 0);
  if (pending > 0) {
    const cohorts = campaign.cohorts.map(
      ({ queue, startMs, deadlineMs }, cohort) =>
        sql`(${sql.join([cohort, queue, Math.floor(startMs), Math.floor(deadlineMs)].map((value) => sql.lit(value)))})`,
    );
    for (const some of slices(correction?.blocks ?? [])) {
      const rows = some.map(({ block, size, marks }) => ({ campaign: id, block, size, marks }));
      await trx.insertInto('correction_blocks').values(rows).execute();
    }
    const ownRows = correction
      ? sql`own.size, own.marks from ${sql.table('blocks')}
          join ${sql.table('correction_blocks')} own on own.block = blocks.id and own.campaign = ${sql.lit(id)}`
      : sql`size, '' from ${sql.table('blocks')}`;
    await sql`${slow} with cohorts (cohort, queue, due_at, deadline) as (values ${sql.join(cohorts)})
      insert into ${sql.table('chunks')} (campaign, block, queue, route, due_at, deadline, remaining, marks)
      select ${sql.lit(id)}, blocks.id, queue, '', due_at, deadline, ${ownRows}
      join cohorts on cohorts.cohort = blocks.cohort where audience = ${audience} order by blocks.id`.execute(trx);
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
      lane: Math.min(bulkLane, ...campaign.cohorts.map(({ queue }) => kindOfQueue(queue).lane)),
      forced: 0,
      version: campaign.spec.amendments?.length ?? 0,
      maybe_sent: 0,
      active_at: nowMs,
    })
    .execute();
  return id;
}
