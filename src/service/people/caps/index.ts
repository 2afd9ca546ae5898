import {
  type CapFilter,
  type CapOptions,
  type CapSet,
  capFilter,
  capOptions,
  type FrequencyCap,
  maxCaps,
} from '../../../contract/caps.js';
import { readOptions } from '../../../contract/declare.js';
import { invalid, PushpaceError } from '../../../contract/errors.js';
import type { WorkerReport } from '../../../engine/lease/lease.js';
import type { Limit } from '../../../policy/frequency-caps.js';
import { holdingProcess } from '../../../runtime/clock.js';
import { changeCaps, readCaps } from '../../../store/caps/caps.js';
import { countEarlierMessages } from '../../../store/caps/earlier.js';
import type { Sql } from '../../../store/database.js';
import { listWorkers } from '../../../store/fleet/workers.js';
import type { Context } from '../../context.js';
import { checkCategory, similarCategoryWarnings } from '../categories.js';

const askEveryMs = 100;

const isSame = (one: Limit, other: Limit) => one.category === other.category && one.perMs === other.perMs;
const inOrder = (one: Limit, other: Limit) =>
  (one.category ?? '').localeCompare(other.category ?? '') || one.perMs - other.perMs;

/** Whether all that `cap` would count is on record already, because of `other`. */
const isRecordedFor = (cap: Limit, other: FrequencyCap) =>
  other.countsEarlier && other.perMs >= cap.perMs && (other.category === null || other.category === cap.category);

export function capOperations(context: Context) {
  const { scope, project, clock } = context;

  async function readLimit(given: CapOptions): Promise<Limit> {
    const { category, max, per } = readOptions('an option of a cap', capOptions, given ?? {});
    if (max === undefined) throw invalid('A cap needs `max`, the most messages for each person', { option: 'max' });
    if (per === undefined) throw invalid('A cap needs `per`, a period such as 24h', { option: 'per' });
    if (category !== undefined) await checkCategory(scope, category, 'cap');
    return { category: category ?? null, max, perMs: per };
  }

  /** Resolves once every worker has renewed its lease, and so learned of the change, or has let it run out. */
  async function changeForAll(change: (caps: FrequencyCap[], trx: Sql) => Promise<FrequencyCap[]>): Promise<void> {
    let changedAtMs = 0;
    await changeCaps(scope, (caps, nowMs, trx) => {
      changedAtMs = nowMs;
      return change(caps, trx);
    });
    for (;;) {
      context.engine?.wake();
      const workers = await listWorkers<WorkerReport>(scope.db.sql, scope);
      if (workers.every(({ report, expiresAt }) => report.atMs > changedAtMs || expiresAt < scope.db.now())) return;
      await holdingProcess(new Promise<void>((resolve) => clock.after(askEveryMs, resolve)));
    }
  }

  async function countEarlier(limit: Limit): Promise<void> {
    await countEarlierMessages(scope, limit);
    await changeForAll(async (caps) => caps.map((cap) => (isSame(cap, limit) ? { ...cap, countsEarlier: true } : cap)));
  }

  return {
    async setCap(given: CapOptions): Promise<CapSet> {
      const limit = await readLimit(given);
      const warnings = await similarCategoryWarnings(scope, limit.category ?? undefined, 'A cap');
      let countsEarlier = false;
      await changeForAll(async (caps, trx) => {
        const others = caps.filter((other) => !isSame(other, limit));
        if (others.length >= maxCaps) throw invalid(`A project can have at most ${maxCaps} caps. Remove one first`);
        countsEarlier = caps.some((other) => isRecordedFor(limit, other));
        await context.audit(trx, { action: 'setCap', subject: project, details: { ...limit } });
        return [...others, { ...limit, countsEarlier }].sort(inOrder);
      });
      if (!countsEarlier) await countEarlier(limit);
      return { cap: { ...limit, countsEarlier: true }, warnings };
    },

    caps: (): Promise<FrequencyCap[]> => readCaps(scope.db.sql, scope),

    async removeCaps(which: CapFilter = {}): Promise<FrequencyCap[]> {
      const { category = null, per } = readOptions('a filter of caps', capFilter, which);
      let removed: FrequencyCap[] = [];
      await changeForAll(async (caps, trx) => {
        removed = caps.filter((cap) => cap.category === category && (per === undefined || cap.perMs === per));
        if (removed.length === 0) {
          const subject = category === null ? 'all categories together' : JSON.stringify(category);
          const period = per === undefined ? '' : ' with that period';
          throw new PushpaceError('not-found', `There is no cap on ${subject}${period}`);
        }
        for (const { max, perMs } of removed)
          await context.audit(trx, { action: 'removeCaps', subject: project, details: { category, max, perMs } });
        return caps.filter((cap) => !removed.includes(cap));
      });
      return removed;
    },
  };
}
