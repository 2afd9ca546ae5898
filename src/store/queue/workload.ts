// What the running campaigns have left to send, and how fast each is going. Nothing here writes.
import { sql } from 'kysely';
import type { CampaignSpec } from '../campaigns/campaigns.js';
import { answeredRows, type RateMarks } from '../campaigns/progress.js';
import type { Scope } from '../scope.js';
import { allQueues, kindOfQueue } from './queues.js';

export interface RunningCampaign extends RateMarks {
  id: number;
  rate: number | null;
  pending: number;
  /** Empty for the single sends. */
  spec: Partial<CampaignSpec>;
}

/** The single sends are among them. The oldest first. */
export async function listRunningCampaigns(scope: Scope, limit: number): Promise<RunningCampaign[]> {
  const rows = await scope.db.sql
    .selectFrom('progress')
    .innerJoin('campaigns', 'campaigns.id', 'progress.campaign')
    .select(['id', 'rate', 'pending', 'spec', answeredRows.as('answered'), 'active_at as activeAtMs'])
    .select(['mark_at as markAtMs', 'mark_answered as markAnswered'])
    .select(['earlier_at as earlierAtMs', 'earlier_answered as earlierAnswered'])
    .where('progress.scope', '=', scope.id)
    .where('state', '=', 'running')
    .orderBy('id')
    .limit(limit)
    .execute();
  return rows.map((row) => ({ ...row, spec: parseSpec(row.spec) }));
}

/** A worker halts a campaign whose spec cannot be read. Until then, it must not keep the others from being shown. */
function parseSpec(json: string): Partial<CampaignSpec> {
  try {
    return JSON.parse(json);
  } catch {
    return {};
  }
}

export interface PendingRows {
  campaign: number;
  queue: number;
  /** Their cohort in the audience, if it was asked for and they have not been moved to a block of their own. */
  cohort: number | null;
  rows: number;
  dueMs: number;
  deadlineMs: number;
}

const retryQueues = allQueues.filter((queue) => kindOfQueue(queue).retry);

/** Those that are due count as one for each queue, and so do a queue's retries. The soonest first. */
export function listPendingRows(
  scope: Scope,
  nowMs: number,
  byCohort: readonly number[],
  limit: number,
): Promise<PendingRows[]> {
  const cohort =
    byCohort.length === 0
      ? sql<null>`cast(null as integer)`
      : sql<number | null>`case when chunks.campaign in (${sql.join(byCohort)}) then
          (select cohort from ${sql.table('blocks')} where blocks.id = chunks.block and audience is not null) end`;
  const start = sql<number>`case when due_at <= ${nowMs} or queue in (${sql.join(retryQueues)}) then 0 else due_at end`;
  const chunks = scope.db.sql
    .selectFrom('chunks')
    .innerJoin('progress', 'progress.campaign', 'chunks.campaign')
    .select(['chunks.campaign', 'queue', 'remaining', 'due_at', 'deadline', cohort.as('cohort'), start.as('start')])
    .where('progress.scope', '=', scope.id)
    .where('state', '=', 'running');
  return scope.db.sql
    .selectFrom(chunks.as('pending'))
    .select(({ fn }) => [
      'campaign',
      'queue',
      'cohort',
      fn.sum<number>('remaining').as('rows'),
      fn.max<number>('due_at').as('dueMs'),
      fn.max<number>('deadline').as('deadlineMs'),
    ])
    .groupBy(['campaign', 'queue', 'cohort', 'start'])
    .orderBy('dueMs')
    .limit(limit)
    .execute();
}
