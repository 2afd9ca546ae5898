// Format 2 left some of format 1's records as they were, and its code allowed for them. Format 3 completes them.
import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';
import { noDeadline } from '../../schema.js';
import { eachOf } from './pages.js';

const queuesPerLane = 4;

interface OldCampaign {
  id: number;
  audience: number;
  header: string;
  spec: string;
}

/** By cohort. All of a cohort's rows have one zone, so its first block tells. */
async function zonesOfCohorts(trx: Sql, audience: number): Promise<(string | undefined)[]> {
  const { rows } = await sql<{ cohort: number; payload: string }>`
    select cohort, payload from blocks where id in (
      select min(id) from blocks where audience = ${audience} and cohort >= 0 group by cohort)`.execute(trx);
  const zones: (string | undefined)[] = [];
  for (const { cohort, payload } of rows) zones[cohort] = JSON.parse(payload).columns.zone?.same;
  return [...zones];
}

/** Format 1 kept no cohort's queue, deadline or zone. The campaign's lane and its last deadline stand in for the first two. */
async function completeCampaign(trx: Sql, campaign: OldCampaign): Promise<void> {
  const spec = JSON.parse(campaign.spec);
  if (spec.cohorts && (!spec.night || spec.night.cohortZones)) return;
  const { lane, deadlineMs } = JSON.parse(campaign.header);
  const zones = await zonesOfCohorts(trx, campaign.audience);
  const cohort = { queue: lane * queuesPerLane, deadlineMs: spec.expires ? deadlineMs : noDeadline };
  spec.cohorts ??= zones.map(() => cohort);
  if (spec.night) spec.night.cohortZones ??= zones.map((zone) => zone ?? spec.night.zone);
  await sql`update campaigns set spec = ${JSON.stringify(spec)} where id = ${campaign.id}`.execute(trx);
}

/** Format 1 had one rate for all routes. The first renewal starts each route afresh, and keeps what is known of the quota. */
async function completePaces(trx: Sql): Promise<void> {
  const { rows } = await sql<{ id: number; pace: string }>`select id, pace from scopes where pace <> ''`.execute(trx);
  for (const { id, pace } of rows) {
    const completed = JSON.stringify({ routes: {}, joins: 0, ...JSON.parse(pace) });
    await sql`update scopes set pace = ${completed} where id = ${id}`.execute(trx);
  }
}

/** A row that waits for a retry keeps the route that it was tried on, which was called its path. */
async function renamePaths(trx: Sql): Promise<void> {
  const retries = sql<{ id: number; payload: string }>`
    select id, payload from blocks where audience is null and payload like '%"path":%'`;
  for await (const { id, payload } of eachOf(trx, retries)) {
    const { size, columns } = JSON.parse(payload);
    const renamed = JSON.stringify({ size, columns: { ...columns, path: undefined, route: columns.path } });
    await sql`update blocks set payload = ${renamed} where id = ${id}`.execute(trx);
  }
}

/** It reads blocks as format 2 wrote them. */
export async function completeFormat1Records(trx: Sql): Promise<void> {
  const campaigns = sql<OldCampaign>`select id, audience, header, spec from campaigns where audience is not null`;
  for await (const campaign of eachOf(trx, campaigns)) await completeCampaign(trx, campaign);
  await completePaces(trx);
  await renamePaths(trx);
}
