import { sql } from 'kysely';
import { deleteChunks, type NewChunk, packChunks, storeChunks } from './chunks.js';
import { type Sql, slices } from './database.js';
import { type DeadToken, rememberDead } from './dead.js';
import { addProgress, type Tally } from './progress.js';
import { appendResults, type BlockResults, packResults } from './results.js';
import type { CampaignState } from './schema.js';
import type { Scope } from './scope.js';
import { takeSequence } from './workers.js';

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
  results: BlockResults[];
  dead: DeadToken[];
  tallies: Map<number, Tally>;
  halts: Map<number, string>;
}

export interface Commit extends Changes {
  worker: string;
  /** Counts up, so that a commit whose answer was lost can be tried again without counting twice. */
  sequence: number;
}

export type Standings = Map<number, { state: CampaignState; pending: number }>;

/** Returns how each campaign in `tallies` now stands. Throws `LeaseLost` if the worker's chunks were taken over. */
export async function commit(scope: Scope, work: Commit): Promise<Standings> {
  const { db } = scope;
  const [moved, results] = [packChunks(work.moved), packResults(work.results, db.now())];
  return db.write(async (trx) => {
    const fresh = await takeSequence(trx, work.worker, work.sequence);
    if (fresh) {
      await checkpoint(trx, work.checkpoints);
      await deleteChunks(trx, work.finished);
      await storeChunks(trx, moved);
      await appendResults(trx, results);
      await rememberDead(trx, scope, work.dead);
    }

    // Last and in order, since every worker on a campaign waits for these rows.
    const campaigns = [...new Set([...work.tallies.keys(), ...work.halts.keys()])].sort((a, b) => a - b);
    const standings: Standings = new Map();
    for (const campaign of campaigns) {
      const cause = fresh && work.halts.get(campaign);
      if (cause)
        await trx
          .updateTable('progress')
          .set({ state: 'halted', cause })
          .where('campaign', '=', campaign)
          .where('state', '=', 'running')
          .execute();
      const tally = (fresh && work.tallies.get(campaign)) || {};
      standings.set(campaign, await addProgress(trx, scope, campaign, tally, campaign === campaigns.at(-1)));
    }
    return standings;
  });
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
