import { sql } from 'kysely';
import { type CampaignState, type Counts, type Outcome, outcomes } from '../../contract/states.js';
import type { Database, Sql } from '../database.js';
import { last } from '../drivers/hints.js';

export const noCounts = (): Counts => ({
  total: 0,
  accepted: 0,
  dead: 0,
  failed: 0,
  expired: 0,
  unknown: 0,
  skipped: 0,
  cancelled: 0,
  pending: 0,
});

/** The reasons for which a row is skipped when its turn comes, each with the column that counts it. */
export const skipColumns = {
  suppressed: 'skipped_suppressed',
  capped: 'skipped_capped',
  'known-dead': 'skipped_dead',
  erased: 'skipped_erased',
} as const;
export type LateSkip = keyof typeof skipColumns;
export const lateSkips = Object.keys(skipColumns) as LateSkip[];

/** Rows newly taken or newly settled. One that is skipped also counts under its reason. */
export type Tally = Partial<Record<Outcome | LateSkip | 'taken' | 'maybeSent', number>>;

/** The outcomes of rows that were sent. Expiring or cancelling settles thousands at once, which is no rate. */
const answeredOutcomes = ['accepted', 'dead', 'failed', 'unknown'] as const;
export const answeredRows = sql.raw<number>(`(${answeredOutcomes.map((name) => `"${name}"`).join(' + ')})`);
/** A commit that comes this long after the latest mark makes the next, so a rate spans once to twice this. */
const markEveryMs = 3000;

export interface RateMarks {
  answered: number;
  activeAtMs: number;
  /** Both times are 0 until they have been marked. */
  markAtMs: number;
  markAnswered: number;
  earlierAtMs: number;
  earlierAnswered: number;
}

/** Rows answered a second, by the whole fleet, over the last few seconds. */
export function recentRate(marks: RateMarks, nowMs: number): number {
  const { answered, activeAtMs, markAtMs, earlierAtMs } = marks;
  const rateSince = (fromMs: number, before: number) =>
    fromMs > 0 && activeAtMs > fromMs ? ((answered - before) * 1000) / (activeAtMs - fromMs) : 0;
  // A long gap between the marks is a pause or a hold, unless the campaign is so slow that there is nothing since.
  const sinceMark = rateSince(markAtMs, marks.markAnswered);
  const followsGap = earlierAtMs === 0 || (markAtMs - earlierAtMs > 2 * markEveryMs && sinceMark > 0);
  const rate = followsGap ? sinceMark : rateSince(earlierAtMs, marks.earlierAnswered);
  const hasStopped = nowMs - activeAtMs > Math.max(markEveryMs, 2000 / rate);
  return hasStopped ? 0 : rate;
}

/** Whether it has been sending without a break for as long as its rate spans. */
export function hasSteadyRate({ earlierAtMs, markAtMs }: RateMarks, nowMs: number): boolean {
  return markAtMs - earlierAtMs < 2 * markEveryMs && nowMs - markAtMs < 2 * markEveryMs;
}

function markChanges(nowMs: number, newlyAnswered: number) {
  const isDue = sql`mark_at <= ${nowMs - markEveryMs}`;
  return sql`earlier_at = case when ${isDue} then mark_at else earlier_at end,
    earlier_answered = case when ${isDue} then mark_answered else earlier_answered end,
    mark_answered = case when ${isDue} then ${answeredRows} + ${newlyAnswered} else mark_answered end,
    mark_at = case when ${isDue} then ${nowMs} else mark_at end`;
}

/** How many single sends the store holds, waiting or settled. */
export async function countKeptSingles({ db, singles }: { db: Database; singles: number }): Promise<number> {
  const { total, forgotten } = await db.sql
    .selectFrom('progress')
    .select(['total', 'forgotten'])
    .where('campaign', '=', singles)
    .executeTakeFirstOrThrow();
  return total - forgotten;
}

const increase = (column: string, by: number) => sql`${sql.ref(column)} = ${sql.ref(column)} + ${by}`;

/**
 * Adds to a campaign's counts, and finishes it when that leaves nothing pending. Single sends never finish. `haltFor`
 * halts a running campaign, with that cause. With `isLast`, no statement may follow in the transaction.
 */
export async function addProgress(
  trx: Sql,
  { db, singles }: { db: Database; singles: number },
  campaign: number,
  tally: Tally & { haltFor?: string },
  isLast = false,
): Promise<{ state: CampaignState; pending: number }> {
  const { taken = 0, maybeSent = 0, haltFor } = tally;
  const settled = outcomes.map((outcome) => ({ outcome, count: tally[outcome] ?? 0 })).filter(({ count }) => count > 0);
  const pending = sql`pending + ${taken - settled.reduce((sum, { count }) => sum + count, 0)}`;
  const changes = [
    sql`total = total + ${taken}, pending = ${pending}, maybe_sent = maybe_sent + ${maybeSent}, active_at = ${db.now()}`,
    ...settled.map(({ outcome, count }) => increase(outcome, count)),
    ...lateSkips.flatMap((reason) => (tally[reason] ? increase(skipColumns[reason], tally[reason]) : [])),
  ];
  const newlyAnswered = answeredOutcomes.reduce((sum, outcome) => sum + (tally[outcome] ?? 0), 0);
  if (newlyAnswered > 0) changes.push(markChanges(db.now(), newlyAnswered));
  if (campaign !== singles) {
    const halts = haltFor === undefined ? sql`false` : sql`state = 'running' and ${pending} > 0`;
    changes.push(sql`state = case
      when ${pending} = 0 and state <> 'cancelled' then 'finished' when ${halts} then 'halted' else state end`);
    if (haltFor !== undefined) changes.push(sql`cause = case when ${halts} then ${haltFor} else cause end`);
  }
  const { rows } = await sql<{ state: CampaignState; pending: number }>`
    update ${sql.table('progress')} set ${sql.join(changes)}
    where campaign = ${campaign} returning state, pending ${isLast ? last : sql``}`.execute(trx);
  const [progress] = rows;
  if (!progress) throw new Error(`campaign ${campaign} has no progress row`);
  return progress;
}
