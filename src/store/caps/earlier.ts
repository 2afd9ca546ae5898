// Nothing is recorded for messages that have no cap. Before one is set, what they used is worked out from their results,
// and from the intents that crashed workers left.
import { covers, isSameMessage } from '../../policy/frequency-caps.js';
import { listBlocks, readRows } from '../audiences/read-blocks.js';
import { readSpec } from '../campaigns/campaigns.js';
import { breathe, type Sql, slices } from '../database.js';
import { mark, wasIntended } from '../queue/marks.js';
import { unpack } from '../rows/pack.js';
import type { Result, Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { readRecipients } from '../singles/recipients.js';
import { cappedCategoryOf, type Recording } from './caps.js';
import { personOf } from './people.js';
import { addUses, lockUses, mayHaveGone, type PersonsUse, readUses, singleOf, useOf } from './uses.js';

const campaignBlocksPerPage = 8;
const singleBlocksPerPage = 100;

async function readRowsByBlock(from: Sql, items: readonly { block: number }[]): Promise<Map<number, Row[]>> {
  const blocks = await readRows(from, [...new Set(items.map(({ block }) => block))], { rows: true, targets: true });
  return new Map(blocks.map(({ id, rows }) => [id, rows]));
}

/** Every record of these blocks that says that a row was or may have been sent. */
async function readSent({ db }: Scope, campaign: number, blocks: readonly number[]) {
  if (blocks.length === 0) return [];
  const results = db.sql.selectFrom('results').select(['block', 'at', 'payload']).where('campaign', '=', campaign);
  return (await results.where('block', 'in', blocks).execute()).flatMap(({ block, at, payload }) =>
    unpack<Result>(payload).flatMap((result) => (mayHaveGone(result) ? { block, at, result } : [])),
  );
}

interface CoveredCampaign {
  campaign: number;
  audience: number;
  category: string;
}

/** Those that the cap covers, and that may have sent anything since then. */
async function coveredCampaigns(scope: Scope, recording: Recording, sinceMs: number): Promise<CoveredCampaign[]> {
  const campaigns = scope.db.sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(['id', 'audience'])
    .where('progress.scope', '=', scope.id)
    .where('audience', 'is not', null)
    .where(({ or, eb }) => or([eb('pending', '>', 0), eb('active_at', '>=', sinceMs)]))
    .$narrowType<{ audience: number }>();
  const covered: CoveredCampaign[] = [];
  for (const { id: campaign, audience } of await campaigns.orderBy('id').execute()) {
    const category = cappedCategoryOf(await readSpec(scope, campaign));
    if (category !== undefined && covers(recording, category)) covered.push({ campaign, audience, category });
  }
  return covered;
}

async function* usesOfCampaign(
  scope: Scope,
  { campaign, audience, category }: CoveredCampaign,
): AsyncGenerator<PersonsUse[]> {
  const { sql } = scope.db;
  const blocks = (await listBlocks(sql, [audience], 'sendable')).map(({ id }) => id);
  for (const page of slices(blocks, campaignBlocksPerPage)) {
    const sent = await readSent(scope, campaign, page);
    const rowsByBlock = await readRowsByBlock(sql, sent);
    yield sent.flatMap(({ block, at, result }) => {
      const row = rowsByBlock.get(block)?.[result.slot];
      const person = row && personOf(row);
      return person === undefined ? [] : useOf(person, { campaign, single: 0, category }, result, at);
    });
  }
}

async function* usesOfSingles(scope: Scope, recording: Recording, sinceMs: number): AsyncGenerator<PersonsUse[]> {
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
        const person = category !== undefined && covers(recording, category) ? personOf(recipient) : undefined;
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

/**
 * While the recording lasts, a live worker has a hold for each of its intents. So one with none was left by a crash, and
 * may have gone out. `category` is absent for single sends, which have their own.
 */
async function countIntents(scope: Scope, recording: Recording, campaign: number, category?: string): Promise<void> {
  const { db } = scope;
  const patterns = [mark.intended, mark.intended + 1].map((code) => `%${String.fromCharCode(code)}%`);
  const withIntents = db.sql
    .selectFrom('chunks')
    .select('id')
    .where('campaign', '=', campaign)
    .where(({ or, eb }) => or(patterns.map((pattern) => eb('marks', 'like', pattern))));

  function useOfIntent(row: Row, block: number, index: number): PersonsUse | [] {
    const [person, own] = [personOf(row), category ?? row.category];
    if (person === undefined || own === undefined || !covers(recording, own)) return [];
    const single = campaign === scope.singles ? singleOf({ block: row.home ?? block, slot: row.slot ?? index }) : 0;
    return { person, campaign, single, category: own, kind: 'maybe', atMs: db.now() };
  }

  const ids = (await withIntents.execute()).map(({ id }) => id);
  for (const page of slices(ids, campaignBlocksPerPage)) {
    await db.write(async (trx) => {
      // An intent and its hold come and go in one commit, under this lock.
      await lockUses(trx, scope);
      if (db.now() >= recording.untilMs) return;
      const chunks = await trx.selectFrom('chunks').select(['block', 'marks']).where('id', 'in', page).execute();
      const rowsByBlock = await readRowsByBlock(trx, chunks);
      const intents = chunks.flatMap(({ block, marks }) =>
        (rowsByBlock.get(block) ?? []).flatMap((row, index) =>
          wasIntended(marks.charCodeAt(index)) ? useOfIntent(row, block, index) : [],
        ),
      );
      const known = await readUses(
        trx,
        scope,
        intents.map(({ person }) => person),
      );
      const hasHold = (intent: PersonsUse) =>
        known.get(intent.person)?.some((use) => use.kind === 'held' && isSameMessage(use, intent));
      await record(
        trx,
        scope,
        intents.filter((intent) => !hasHold(intent)),
      );
    });
    await breathe();
  }
}

async function record(trx: Sql, scope: Scope, uses: readonly PersonsUse[]): Promise<void> {
  await addUses(trx, scope, uses, (await lockUses(trx, scope, { uses: uses.length })).uses);
}

/** Call it once every worker is recording for the cap, and has a hold for all that is out. It works in short steps. */
export async function countEarlierMessages(scope: Scope, recording: Recording): Promise<void> {
  const sinceMs = scope.db.now() - recording.perMs;
  const campaigns = await coveredCampaigns(scope, recording, sinceMs);
  // Intents come first, since one may turn into a result meanwhile.
  await countIntents(scope, recording, scope.singles);
  for (const { campaign, category } of campaigns) await countIntents(scope, recording, campaign, category);
  for (const pages of [
    usesOfSingles(scope, recording, sinceMs),
    ...campaigns.map((one) => usesOfCampaign(scope, one)),
  ]) {
    for await (const uses of pages) {
      if (uses.length > 0) await scope.db.write((trx) => record(trx, scope, uses));
      await breathe();
    }
  }
}
