// Single sends after a failover to a replica that was behind, which has forgotten the last ones that were taken.

import { minRetryDelayMs } from '../../policy/retry.js';
import { addProgress, type Tally } from '../campaigns/progress.js';
import { appendResults, type BlockResults, packResults, readResults } from '../campaigns/results.js';
import { slices } from '../database.js';
import { addToOutbox } from '../fleet/webhook-outbox.js';
import { insertChunks } from '../queue/chunks.js';
import { addLaterSingles, placeAgain } from '../replace/keys.js';
import type { Address, Result, Row } from '../rows/row.js';
import type { Scope } from '../scope.js';
import { singleEndEvents } from './events.js';
import { lockKeys } from './keys.js';
import { keepRecipients } from './recipients.js';
import { chunksOf, type KeysOfSingles, readKeysOf, type Single, type Withdrawal, withdraw } from './singles.js';

export interface ForgottenSingle {
  single: Single;
  address: Address;
  takenAtMs: number;
  /** How it ended, if that is known. */
  result: Result | undefined;
}

/**
 * Puts forgotten single sends back under the addresses that they had, so that their ids, keys and waiters still lead to
 * them. Those with no result may have gone out, so they wait as a retry does. `withdrawals` are recorded again too.
 */
export async function restoreSingles(
  scope: Scope,
  forgotten: readonly ForgottenSingle[],
  withdrawals: readonly Withdrawal[],
): Promise<void> {
  const { db } = scope;
  await placeAgain(scope, forgotten);
  const dueAtMs = db.now() + minRetryDelayMs;
  const unsettled: Single[] = [];
  const byBlock = new Map<number, BlockResults & { rows: Row[] }>();
  const tally: Tally = { taken: forgotten.length };
  for (const { single, address, result } of forgotten) {
    const { block, slot } = address;
    const group = byBlock.get(block) ?? { campaign: scope.singles, block, results: [], rows: [] };
    byBlock.set(block, group);
    group.rows.push({ ...single.row, slot });
    group.results.push(result ?? { slot, outcome: 'pending', attempts: 0, maybeSent: true, dueAtMs });
    if (!result) unsettled.push({ ...single, row: { ...single.row, home: block, slot, maybeSent: true } });
    else if (result.outcome !== 'pending') tally[result.outcome] = (tally[result.outcome] ?? 0) + 1;
    if (result?.maybeSent) tally.maybeSent = (tally.maybeSent ?? 0) + 1;
  }
  const groups = [...byBlock.values()];

  return db.write(async (trx) => {
    await lockKeys(trx, scope);
    // Any process's forgotten addresses must not be given to new messages, so this is done even with none to restore.
    await db.dialect.failover?.skipIds(trx, 'blocks');
    const keys = await readKeysOf(
      trx,
      scope,
      forgotten.map(({ single }) => single),
    );
    const superseded = restoreKeys(forgotten, keys);
    await insertChunks(trx, chunksOf(scope, unsettled, dueAtMs));
    await keepRecipients(trx, scope, groups);
    await appendResults(trx, packResults(groups, db.now()));
    await addToOutbox(trx, scope, 'message', singleEndEvents(scope, groups));
    await keys.write();
    await addLaterSingles(
      trx,
      forgotten.map(({ single }) => single),
    );
    await withdraw(trx, scope, [...superseded, ...withdrawals]);
    await addProgress(trx, scope, scope.singles, tally);
  });
}

/** A caller may have used the same key again through another process since the failover. That later message stands. */
function restoreKeys(forgotten: readonly ForgottenSingle[], keys: KeysOfSingles): Withdrawal[] {
  const { idempotency, replace, markers, origins } = keys;
  const superseded: Withdrawal[] = [];
  const supersede = ({ block, slot }: Address) => superseded.push({ block, slot, reason: 'superseded' });
  const restored = new Set<string>();
  for (const { single, address } of forgotten) {
    const { key, replaces, marker, origin } = single;
    if (marker) markers.set(marker, address);
    if (origin && origins.find(origin)) supersede(address);
    else if (origin) origins.add(origin, address);
    if (key && idempotency.get(key.name)) supersede(address);
    else if (key) idempotency.set(key.name, { ...address, message_digest: key.digest });
    if (!replaces) continue;
    const other = replace.get(replaces);
    if (other && !restored.has(replaces) && other.block > address.block) supersede(address);
    else {
      if (other) supersede(other);
      replace.set(replaces, address);
      restored.add(replaces);
    }
  }
  return superseded;
}

/** Those of these addresses at which the store has neither a waiting message nor a result. */
export async function findMissing(scope: Scope, addresses: readonly Address[]): Promise<Address[]> {
  const { sql } = scope.db;
  const blocks = new Set(addresses.map(({ block }) => block));
  // Chunks are read first, since a commit in between would delete a chunk and add its results.
  for (const some of slices([...blocks])) {
    const chunks = sql.selectFrom('chunks').select('block').where('campaign', '=', scope.singles);
    for (const { block } of await chunks.where('block', 'in', some).execute()) blocks.delete(block);
  }
  const results = await readResults(sql, scope.singles, [...blocks]);
  return addresses.filter(({ block, slot }) => blocks.has(block) && !results.get(block)?.[slot]);
}
