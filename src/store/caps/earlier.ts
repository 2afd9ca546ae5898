// Nothing is recorded for messages that have no cap. When one is set, what they used is worked out from their results.
import { covers, type Limit } from '../../policy/frequency-caps.js';
import { listBlocks, readRows } from '../audiences/read-blocks.js';
import { readSpec } from '../campaigns/campaigns.js';
import { breathe, slices } from '../database.js';
import { unpack } from '../rows/pack.js';
import type { Result } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { readRecipients } from '../singles/recipients.js';
import { cappedCategoryOf } from './caps.js';
import { personOf } from './people.js';
import { addUses, lockUses, mayHaveGone, type PersonsUse, singleOf, useOf } from './uses.js';

const campaignBlocksPerPage = 8;
const singleBlocksPerPage = 100;

/** Every record of these blocks that says that a row was or may have been sent. */
async function readSent({ db }: Scope, campaign: number, blocks: readonly number[]) {
  if (blocks.length === 0) return [];
  const results = db.sql.selectFrom('results').select(['block', 'at', 'payload']).where('campaign', '=', campaign);
  return (await results.where('block', 'in', blocks).execute()).flatMap(({ block, at, payload }) =>
    unpack<Result>(payload).flatMap((result) => (mayHaveGone(result) ? { block, at, result } : [])),
  );
}

async function* usesOfCampaigns(scope: Scope, cap: Limit, sinceMs: number): AsyncGenerator<PersonsUse[]> {
  const { sql } = scope.db;
  const campaigns = sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(['id', 'audience'])
    .where('progress.scope', '=', scope.id)
    .where('audience', 'is not', null)
    .where(({ or, eb }) => or([eb('pending', '>', 0), eb('active_at', '>=', sinceMs)]))
    .$narrowType<{ audience: number }>();
  for (const { id: campaign, audience } of await campaigns.orderBy('active_at', 'desc').execute()) {
    const category = cappedCategoryOf(await readSpec(scope, campaign));
    if (category === undefined || !covers(cap, category)) continue;
    const blocks = (await listBlocks(sql, [audience], 'sendable')).map(({ id }) => id);
    for (const page of slices(blocks, campaignBlocksPerPage)) {
      const sent = await readSent(scope, campaign, page);
      const read = await readRows(sql, [...new Set(sent.map(({ block }) => block))], { rows: true, targets: true });
      const rowsByBlock = new Map(read.map(({ id, rows }) => [id, rows]));
      yield sent.flatMap(({ block, at, result }) => {
        const row = rowsByBlock.get(block)?.[result.slot];
        const person = row && personOf(row);
        return person === undefined ? [] : useOf(person, { campaign, single: 0, category }, result, at);
      });
    }
  }
}

async function* usesOfSingles(scope: Scope, cap: Limit, sinceMs: number): AsyncGenerator<PersonsUse[]> {
  const kept = scope.db.sql.selectFrom('single_recipients').select('block').where('scope', '=', scope.id);
  for (let after = 0; ; ) {
    const page = await kept.where('block', '>', after).orderBy('block').limit(singleBlocksPerPage).execute();
    const blocks = page.map(({ block }) => block);
    if (blocks.length === 0) return;
    after = Math.max(...blocks);
    const covered = new Map<number, { person: number; category: string }>();
    const withCovered = new Set<number>();
    for (const { block, recipients } of await readRecipients(scope, blocks)) {
      for (const recipient of recipients) {
        const { category, slot } = recipient;
        const person = category !== undefined && covers(cap, category) ? personOf(recipient) : undefined;
        if (category === undefined || person === undefined) continue;
        covered.set(singleOf({ block, slot }), { person, category });
        withCovered.add(block);
      }
    }
    yield (await readSent(scope, scope.singles, [...withCovered])).flatMap(({ block, at, result }) => {
      const single = singleOf({ block, slot: result.slot });
      const found = at >= sinceMs && covered.get(single);
      return found
        ? useOf(found.person, { campaign: scope.singles, single, category: found.category }, result, at)
        : [];
    });
  }
}

/** Call it once every worker knows the cap, and so records whatever ends from then on. It works in short steps. */
export async function countEarlierMessages(scope: Scope, cap: Limit): Promise<void> {
  const sinceMs = scope.db.now() - cap.perMs;
  for (const pages of [usesOfSingles(scope, cap, sinceMs), usesOfCampaigns(scope, cap, sinceMs)]) {
    for await (const uses of pages) {
      if (uses.length > 0) {
        await scope.db.write(async (trx) => {
          const totals = await lockUses(trx, scope, { uses: uses.length });
          await addUses(trx, scope, uses, totals.uses);
        });
      }
      await breathe();
    }
  }
}
