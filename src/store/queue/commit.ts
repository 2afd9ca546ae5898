import { sql } from 'kysely';
import type { DeadToken } from '../../contract/dead-tokens.js';
import type { CampaignState } from '../../contract/states.js';
import { addProgress, type Tally } from '../campaigns/progress.js';
import { appendResults, type BlockResults, packResults } from '../campaigns/results.js';
import { type CapChanges, commitCapChanges } from '../caps/holds.js';
import { type Sql, slices } from '../database.js';
import { addToOutbox } from '../fleet/webhook-outbox.js';
import { type Stamp, takeSequence } from '../fleet/workers.js';
import { rememberDead } from '../people/dead.js';
import type { Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { singleEndEvents } from '../singles/events.js';
import { deleteChunks, type NewChunk, packChunks, storeChunks } from './chunks.js';

/** How far a chunk has got. With `release`, the worker also gives it back. */
export interface Checkpoint {
  id: number;
  marks: string;
  remaining: number;
  release?: { deadline: number };
}

/** All that a worker has learned and intends since its last commit. It is recorded whole or not at all. */
export interface Changes {
  checkpoints: Checkpoint[];
  finished: { id: number; block: number; ownsBlock: boolean }[];
  moved: NewChunk[];
  results: (BlockResults & { rows: Row[] })[];
  dead: DeadToken[];
  tallies: Map<number, Tally>;
  halts: Map<number, string>;
  /** Absent unless a frequency cap covers some of its rows. */
  allowances?: CapChanges;
}

export type Standings = Map<number, { state: CampaignState; pending: number }>;

/**
 * Returns how each campaign that it touched now stands. A commit that is repeated with its stamp counts once. Throws
 * `LeaseLost` if the worker's chunks are no longer its own.
 */
export async function commit(scope: Scope, stamp: Stamp, changes: Changes): Promise<Standings> {
  const { db } = scope;
  const moved = packChunks(changes.moved);
  const results = packResults(changes.results, db.now());
  const campaigns = [...new Set([...changes.tallies.keys(), ...changes.halts.keys()])].sort((a, b) => a - b);
  const singleEvents = singleEndEvents(scope, changes.results);
  return db.write(async (trx) => {
    if (!(await takeSequence(trx, stamp))) return readStandings(trx, campaigns);
    const { allowances, checkpoints } = changes;
    await checkpoint(trx, allowances ? await commitCapChanges(trx, scope, allowances, checkpoints) : checkpoints);
    await deleteChunks(trx, changes.finished);
    await storeChunks(trx, moved);
    await appendResults(trx, results);
    await addToOutbox(trx, scope, 'message', singleEvents);
    await rememberDead(trx, scope, changes.dead);

    // Last and in order of id, since every worker on a campaign waits for these rows.
    const standings: Standings = new Map();
    for (const campaign of campaigns) {
      const tally = { ...changes.tallies.get(campaign), haltFor: changes.halts.get(campaign) };
      standings.set(campaign, await addProgress(trx, scope, campaign, tally, campaign === campaigns.at(-1)));
    }
    return standings;
  });
}

async function readStandings(trx: Sql, campaigns: readonly number[]): Promise<Standings> {
  const standings: Standings = new Map();
  for (const some of slices(campaigns)) {
    const query = trx.selectFrom('progress').select(['campaign', 'state', 'pending']).where('campaign', 'in', some);
    for (const { campaign, ...standing } of await query.execute()) standings.set(campaign, standing);
  }
  return standings;
}

async function checkpoint(trx: Sql, checkpoints: readonly Checkpoint[]): Promise<void> {
  const whole = (value: number | null) => sql`cast(${value} as bigint)`;
  for (const some of slices(checkpoints)) {
    const values = some.map(
      ({ id, marks, remaining, release }) =>
        sql`(${whole(id)}, ${marks}, ${whole(remaining)}, ${whole(release ? Math.floor(release.deadline) : null)})`,
    );
    await trx
      .updateTable('chunks')
      .from(sql`(values ${sql.join(values)})`.as('given'))
      .set({
        marks: sql`column2`,
        remaining: sql`column3`,
        deadline: sql`coalesce(column4, deadline)`,
        holder: sql`case when column4 is null then holder end`,
      })
      .where('id', '=', sql<number>`column1`)
      .execute();
  }
}
