import type { FoundMessage } from '../../../contract/lookup.js';
import { slices } from '../../../store/database.js';
import { isNamed } from '../../../store/people/digests.js';
import { keyDigest } from '../../../store/replace/keys.js';
import type { Address } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';
import { readKeys } from '../../../store/singles/keys.js';
import { readRecipients, type SingleRecipient } from '../../../store/singles/recipients.js';
import { readSingle } from '../../../store/singles/singles.js';
import { deliveryOf } from '../../campaigns/results.js';
import { SingleIds } from '../../singles/ids.js';
import type { Timeline } from './timeline.js';

interface Found {
  address: Address;
  /** Both are absent if the store has no record of whom it was for. */
  recipient?: SingleRecipient;
  takenAtMs?: number;
}

const blocksPerRead = 20;

async function addToTimeline(scope: Scope, found: readonly Found[], timeline: Timeline): Promise<void> {
  if (found.length === 0) return;
  const ids = await SingleIds.of(scope);
  for (const { address, recipient, takenAtMs } of found) {
    const result = await readSingle(scope, address);
    if (!result) continue;
    const message: FoundMessage = {
      campaign: null,
      id: ids.idOf(address),
      target: recipient?.target ?? null,
      kind: recipient?.kind,
      userId: recipient?.userId ?? null,
      ...deliveryOf(result),
      createdAt: takenAtMs === undefined ? null : new Date(takenAtMs).toISOString(),
      category: recipient?.category,
      dryRun: recipient?.dryRun || undefined,
    };
    timeline.add([message], takenAtMs ?? scope.db.now());
  }
}

/** The single send that has this idempotency key. */
export async function findByKey(scope: Scope, key: string): Promise<Found | undefined> {
  const name = keyDigest(key);
  const address = (await readKeys(scope.db.sql, scope, 'idempotency_keys', [name])).get(name);
  if (!address) return undefined;
  const [kept] = await readRecipients(scope, [address.block]);
  return { address, recipient: kept?.recipients.find(({ slot }) => slot === address.slot), takenAtMs: kept?.takenAtMs };
}

/** Finds the single send whose key is `who`, and those in `blocks` that were for `who`. */
export async function searchSingles(scope: Scope, who: string, blocks: number[], timeline: Timeline): Promise<void> {
  const byKey = await findByKey(scope, who);
  const keyed = byKey?.address;
  if (byKey) await addToTimeline(scope, [byKey], timeline);
  const newestFirst = [...new Set(blocks)].sort((a, b) => b - a);
  for (const some of slices(newestFirst, blocksPerRead)) {
    const found: Found[] = [];
    for (const { block, takenAtMs, recipients } of await readRecipients(scope, some)) {
      for (const recipient of recipients) {
        const { slot } = recipient;
        const isKeyed = block === keyed?.block && slot === keyed.slot;
        if (!isKeyed && isNamed(recipient, who)) found.push({ address: { block, slot }, recipient, takenAtMs });
      }
    }
    found.sort((a, b) => b.address.block - a.address.block || b.address.slot - a.address.slot);
    await addToTimeline(scope, found, timeline);
    // A test device may have had thousands, and each costs two queries.
    if (timeline.more) return;
  }
}
