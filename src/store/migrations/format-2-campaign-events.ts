// The triggers that add a campaign's webhook events to the outbox. A campaign ends in a worker's
// commit, whose last statement updates `progress` and goes out with the COMMIT itself. Code that read the new state
// and then added the event would hold that row, which every worker on the campaign needs, across the network.
import { sql } from 'kysely';
import type { Dialect, Sql } from '../drivers/dialect.js';

/** What an event records of its campaign. The status is made from these when the event is delivered. */
const recorded = {
  campaigns: ['id', 'name', 'fingerprint', 'audience', 'created_at', 'header', 'deleted'],
  new: [
    'state',
    'cause',
    'rate',
    'interrupted',
    'active_at',
    'maybe_sent',
    'total',
    'pending',
    'accepted',
    'dead',
    'failed',
    'expired',
    'unknown',
    'skipped',
    'cancelled',
  ],
};

/** A cancelled campaign is told of once its last row is counted, so that its event has the final counts. */
const hasEnded = (row: 'old' | 'new') =>
  `(${row}.state in ('finished', 'halted') or (${row}.state = 'cancelled' and ${row}.pending = 0))`;

const conditions = {
  // A campaign whose rows are all skipped is finished from the start.
  insert: hasEnded('new'),
  update: `${hasEnded('new')} and (new.state <> old.state or not ${hasEnded('old')})`,
};

export async function createCampaignEventTriggers(trx: Sql, dialect: Dialect): Promise<void> {
  const run = (statement: string) => sql.raw(statement).execute(trx);
  const isPostgres = dialect.kind === 'postgres';
  const insert = isPostgres
    ? insertEvent('pushpace.', 'json_build_array', 'json_build_object')
    : insertEvent('', 'json_array', 'json_object');
  if (isPostgres) {
    await run(`create function add_campaign_event() returns trigger language plpgsql as
      $$ begin ${insert}; return null; end $$`);
  }
  const action = isPostgres ? 'execute function add_campaign_event()' : `begin ${insert}; end`;
  for (const [change, condition] of Object.entries(conditions))
    await run(
      `create trigger campaign_event_on_${change} after ${change} on progress for each row when (${condition}) ${action}`,
    );
}

function insertEvent(schema: string, jsonArray: string, jsonObject: string): string {
  const fields = Object.entries(recorded).flatMap(([table, names]) =>
    names.map((name) => `'${name}', ${table}."${name}"`),
  );
  const event = `${jsonObject}('type', 'campaign.' || new.state, 'atMs', new.active_at, 'campaignRow', ${jsonObject}(${fields.join(', ')}))`;
  return `insert into ${schema}webhook_outbox (scope, hook, topic, at, size, body)
    select new.scope, hook, topic, new.active_at, 1, cast(${jsonArray}(${event}) as text)
    from ${schema}subscriptions, ${schema}campaigns
    where subscriptions.scope = new.scope and topic = 'campaign' and campaigns.id = new.campaign`;
}
