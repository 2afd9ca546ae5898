import { readOptions } from '../../contract/declare.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import type { KeyInfo } from '../../contract/keys.js';
import { type RestoredStore, type RestoreOptions, restoreOptions } from '../../contract/whole-store.js';
import { defaultTiming } from '../../engine/options.js';
import { type Clock, holdingProcess, systemClock } from '../../runtime/clock.js';
import { deleteApiKey, listApiKeys } from '../../store/access/api-keys.js';
import { readSpec } from '../../store/campaigns/campaigns.js';
import { Database, type Sql } from '../../store/database.js';
import { endDeadLease } from '../../store/fleet/workers.js';
import { type Lease, listLeases, refuseIfAnyIsLive } from '../../store/moving/leases.js';
import {
  forgetUnlaunched,
  listUnfinished,
  markAsMaybeSent,
  pauseWithCause,
  readLastActivityMs,
  skipGivenIds,
} from '../../store/moving/restore.js';
import { isEmpty } from '../../store/moving/rows.js';
import { wholeStoreScope, withEveryScopeLocked } from '../../store/scope.js';
import { auditStore, type StoreLocation, withStore } from './open.js';

const lost = [
  'Opt-outs. Add them again before anything sends, or those people will get messages',
  'Erasures. Those people are back in the store, so erase them again',
  'Campaigns launched, with their ids and results. A job that runs again will send its campaign again',
  'Single sends taken, with their results and idempotency keys. Their ids are now unknown, and any that were still waiting will not go out',
  'Pauses, cancels, aborts, amendments and approvals. Check each campaign before you resume it',
  'Keys, caps, settings, rollouts and saved audiences that were added or changed',
  'What counted towards caps, dead tokens, usage and audit entries. Webhook events that were waiting may come twice',
];

const cause = 'The store was restored from a backup, and this campaign may have been sent, paused or cancelled since.';

const lookEveryMs = 250;

/**
 * The leases of a recent backup look live, so this waits until they would have been renewed. It returns a function that
 * throws if any has been, or if a process has joined.
 */
async function watchLeases(db: Database, clock: Clock): Promise<(leases: Lease[]) => void> {
  const first = await listLeases(db.sql, db);
  const isRenewed = (now: Lease) => !first.some(({ id, expiresAt }) => id === now.id && expiresAt === now.expiresAt);
  const refuseIfRenewed = (leases: Lease[]) => refuseIfAnyIsLive(db, leases.filter(isRenewed));
  const untilMs = Math.min(db.now() + defaultTiming.leaseMs, Math.max(...first.map(({ expiresAt }) => expiresAt)));
  while (db.now() < untilMs) {
    await holdingProcess(new Promise<void>((resolve) => clock.after(lookEveryMs, resolve)));
    refuseIfRenewed(await listLeases(db.sql, db));
  }
  return refuseIfRenewed;
}

async function revokeKeys(trx: Sql, db: Database, keepKeys: readonly string[]): Promise<KeyInfo[]> {
  const keys = (await listApiKeys(trx)).map(({ digest, ...info }) => info);
  const unknown = keepKeys.find((kept) => !keys.some(({ name }) => name === kept));
  if (unknown !== undefined) throw invalid(`The backup has no key named "${unknown}"`, { option: 'keepKeys' });
  const revoked = keys.filter(({ name }) => !keepKeys.includes(name));
  for (const { name } of revoked) {
    await deleteApiKey(trx, name);
    await auditStore(trx, db, { action: 'revokeKey', subject: name });
  }
  return revoked;
}

async function doubtUnfinished(trx: Sql, db: Database): Promise<Pick<RestoredStore, 'campaigns' | 'singleSends'>> {
  const scope = wholeStoreScope(db);
  const campaigns: RestoredStore['campaigns'] = [];
  const singleSends: RestoredStore['singleSends'] = [];
  for (const { campaign, name, project, destination, pending } of await listUnfinished(trx)) {
    const work = { project, destination, pending, maybeSent: await markAsMaybeSent(trx, campaign, db.now()) };
    if (name === '') singleSends.push(work);
    else {
      const state = (await pauseWithCause(trx, scope, campaign, cause)) ? 'paused' : 'awaiting-approval';
      const { atMostOnce } = await readSpec(scope, campaign, trx);
      campaigns.push({ id: name, state, atMostOnce, ...work });
    }
  }
  return { campaigns, singleSends };
}

/** All of it is one transaction. */
export async function markStoreRestored(
  store: StoreLocation,
  options: RestoreOptions = {},
  clock = systemClock,
): Promise<RestoredStore> {
  const { keepKeys = [] } = readOptions('an option of a restore', restoreOptions, options);
  return withStore(Database.open(store, clock), async (db) => {
    const { label } = db.dialect;
    if (await isEmpty(db.sql)) throw new PushpaceError('not-found', `The store ${label} is empty, so it is no backup`);
    const refuseIfRenewed = await watchLeases(db, clock);
    return withEveryScopeLocked(db, async (trx) => {
      const leases = await listLeases(trx, db);
      refuseIfRenewed(leases);
      const lostSinceMs = Math.max(await readLastActivityMs(trx), ...leases.map(({ report }) => report.atMs));
      await skipGivenIds(trx, db);
      const revokedKeys = await revokeKeys(trx, db, keepKeys);
      for (const lease of leases) await endDeadLease(trx, lease);
      const { campaigns, singleSends } = await doubtUnfinished(trx, db);
      await forgetUnlaunched(trx);
      const maybeSent = [...campaigns, ...singleSends].reduce((sum, work) => sum + work.maybeSent, 0);
      const details = { lostSinceMs, campaigns: campaigns.length, maybeSent, keptKeys: keepKeys };
      await auditStore(trx, db, { action: 'markStoreRestored', details });
      const lostSince = new Date(lostSinceMs).toISOString();
      return { store: label, lostSince, lost, campaigns, singleSends, revokedKeys, endedLeases: leases.length };
    });
  });
}
