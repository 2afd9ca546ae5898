// Which campaigns are running, and which of their queues have work. Nothing here grows with the number of campaigns.
import { sql } from 'kysely';
import type { Sql } from '../database.js';
import { last } from '../drivers/hints.js';
import type { Scope } from '../scope.js';
import { overdueQueue } from './chunks.js';
import { allQueues, queuesPerLane } from './queues.js';

export interface Running {
  campaign: number;
  /** The most urgent lane that it has rows in. */
  lane: number;
  rate: number | null;
  forced: boolean;
  /** The version of its message that is in force. */
  version: number;
  accepted: number;
  pending: number;
  /** The queues that have a chunk to claim, and `overdueQueue` if any chunk's deadline has come. */
  ready: number[];
  /** The highest id of any campaign in the store. */
  newest: number;
}

/** Which running campaigns to list: those with these ids, and a page of each of these lanes, in order of id. */
export interface Selection {
  ids: number[];
  /** Also the corrections of this campaign or, if it is itself one, of the campaign that it corrects. */
  correctionsOf?: number;
  pages: { lane: number; afterId: number }[];
}

/** A few milliseconds of the store's time. */
export const campaignsPerPage = 200;

const everyQueue = allQueues.map((queue) => `select ${queue} as n`).join(' union all ');

/** In order of id. Each answer is an index probe, however many chunks there are. No statement may follow it. */
export async function listRunning(
  trx: Sql,
  scope: Scope,
  routes: readonly string[],
  nowMs: number,
  { ids, correctionsOf, pages }: Selection,
): Promise<Running[]> {
  const campaigns = sql.table('campaigns');
  const progress = sql.table('progress');
  const chunks = sql.table('chunks');
  const selected = pages.map(
    ({ lane, afterId }) => sql`select campaign from (
      select campaign from ${progress}
      where scope = ${scope.id} and state = 'running' and lane = ${lane} and campaign > ${afterId}
      order by campaign limit ${sql.lit(campaignsPerPage)}) as page`,
  );
  if (ids.length > 0) selected.push(sql`select campaign from ${progress} where campaign in (${sql.join(ids)})`);
  if (correctionsOf !== undefined)
    selected.push(sql`select id as campaign from ${campaigns}
      where corrects = (select coalesce(corrects, id) from ${campaigns} where id = ${correctionsOf})`);
  const { rows } = await sql<
    Omit<Running, 'ready' | 'forced'> & { forced: number; dueBits: number; overdue: number | null }
  >`
    select p.campaign, lane, rate, forced, version, accepted, pending,
      (select max(campaign) from ${progress}) as newest,
      (select coalesce(sum(1 << n), 0) from (${sql.raw(everyQueue)}) as queues
        where p.pending > 0 and n >= p.lane * ${sql.lit(queuesPerLane)} and (
          select 1 from ${chunks} c where c.campaign = p.campaign and c.holder is null and c.queue = n
            and c.due_at <= ${nowMs} and c.rests_until <= ${nowMs} and c.route in (${sql.join(routes)})
          order by c.due_at limit 1) = 1) as "dueBits",
      (select 1 from ${chunks} c where c.campaign = p.campaign and c.holder is null and c.deadline <= ${nowMs}
        order by c.deadline limit 1) as overdue
    from (${sql.join(selected, sql` union `)}) as selected cross join ${progress} p
    where p.campaign = selected.campaign and state = 'running' order by p.campaign ${last}`.execute(trx);
  return rows.map(({ dueBits, overdue, forced, ...campaign }) => {
    const ready = allQueues.filter((queue) => dueBits & (1 << queue));
    return { ...campaign, forced: forced > 0, ready: overdue ? [overdueQueue, ...ready] : ready };
  });
}
