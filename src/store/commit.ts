import { insertChunks, type NewChunk } from './chunks.js';
import { slices } from './database.js';
import { type DeadToken, rememberDead } from './dead.js';
import { addProgress, type Tally } from './progress.js';
import { appendResults, type BlockResults } from './results.js';
import type { CampaignState } from './schema.js';
import type { Scope } from './scope.js';
import { holdLease } from './workers.js';

/** All that a worker has learned and intends since its last commit. It is recorded whole or not at all. */
export interface Commit {
  worker: string;
  /** Counts up, so that a commit whose answer was lost can be tried again without counting twice. */
  sequence: number;
  checkpoints: { id: number; marks: string; remaining: number; release?: { deadline: number } }[];
  finished: { id: number; block: number; ownsBlock: boolean }[];
  moved: NewChunk[];
  results: BlockResults[];
  dead: DeadToken[];
  tallies: Map<number, Tally>;
  halts: Map<number, string>;
}

export type Standings = Map<number, { state: CampaignState; pending: number }>;

/** Returns how each campaign in `tallies` now stands. Throws `LeaseLost` if the worker's chunks were taken over. */
export function commit(scope: Scope, work: Commit): Promise<Standings> {
  const { db } = scope;
  return db.write(async (trx) => {
    const standings: Standings = new Map();
    if ((await holdLease(trx, work.worker, work.sequence)) >= work.sequence) return standings;

    for (const { id, marks, remaining, release } of work.checkpoints) {
      await trx
        .updateTable('chunks')
        .set({ marks, remaining, ...(release && { holder: null, deadline: Math.floor(release.deadline) }) })
        .where('id', '=', id)
        .execute();
    }
    for (const chunks of slices(work.finished)) {
      await trx
        .deleteFrom('chunks')
        .where(
          'id',
          'in',
          chunks.map(({ id }) => id),
        )
        .execute();
      const blocks = chunks.filter(({ ownsBlock }) => ownsBlock).map(({ block }) => block);
      if (blocks.length > 0) await trx.deleteFrom('blocks').where('id', 'in', blocks).execute();
    }
    await insertChunks(trx, work.moved);
    await appendResults(trx, work.results, db.now());
    await rememberDead(trx, scope, work.dead);

    // Last and in order, since every worker on a campaign waits for these rows.
    for (const campaign of [...new Set([...work.tallies.keys(), ...work.halts.keys()])].sort((a, b) => a - b)) {
      const cause = work.halts.get(campaign);
      if (cause)
        await trx
          .updateTable('progress')
          .set({ state: 'halted', cause })
          .where('campaign', '=', campaign)
          .where('state', '=', 'running')
          .execute();
      standings.set(
        campaign,
        await addProgress(trx, campaign, work.tallies.get(campaign) ?? {}, db.now(), scope.singles),
      );
    }
    return standings;
  });
}
