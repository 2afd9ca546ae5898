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
import { holdingProcess } from '../../../runtime/clock.js';
import { changeCaps, type Recording, readCaps } from '../../../store/caps/caps.js';
import { countEarlierMessages } from '../../../store/caps/earlier.js';
import { listWorkers, type WorkerRow } from '../../../store/fleet/workers.js';
import type { Context } from '../../context.js';
import { checkCategory, similarCategoryWarnings } from '../categories.js';

const askEveryMs = 100;
/** Far longer than the earlier messages take to count. */
const recordingMs = 24 * 60 * 60_000;

type Period = Pick<FrequencyCap, 'category' | 'perMs'>;

const isSame = (one: Period, other: Period) => one.category === other.category && one.perMs === other.perMs;
const inOrder = (one: Period, other: Period) =>
  (one.category ?? '').localeCompare(other.category ?? '') || one.perMs - other.perMs;

/** Whether all that `cap` would count is on record already, because of `other`. */
const isRecordedFor = (cap: Period, other: Period) =>
  other.perMs >= cap.perMs && (other.category === null || other.category === cap.category);

export function capOperations(context: Context) {
  const { scope, project, clock } = context;

  async function readCap(given: CapOptions): Promise<FrequencyCap> {
    const { category, max, per } = readOptions('an option of a cap', capOptions, given ?? {});
    if (max === undefined) throw invalid('A cap needs `max`, the most messages for each person', { option: 'max' });
    if (per === undefined) throw invalid('A cap needs `per`, a period such as 24h', { option: 'per' });
    if (category !== undefined) await checkCategory(scope, category, 'cap');
    return { category: category ?? null, max, perMs: per };
  }

  /** Resolves once every worker has acted on the change and recorded that, or has let its lease run out. */
  async function changeForAll(change: Parameters<typeof changeCaps>[1]): Promise<void> {
    let changedAtMs = 0;
    let unaware: string[] = [];
    await changeCaps(scope, async (before, nowMs, trx) => {
      changedAtMs = nowMs;
      unaware = (await listWorkers(trx, scope)).map(({ id }) => id);
      return change(before, nowMs, trx);
    });
    const isBehind = ({ id, report, expiresAt }: WorkerRow<WorkerReport>) =>
      unaware.includes(id) && (report.capsAsOfMs ?? 0) <= changedAtMs && expiresAt >= scope.db.now();
    for (;;) {
      context.engine?.wake();
      if (!(await listWorkers<WorkerReport>(scope.db.sql, scope)).some(isBehind)) return;
      await holdingProcess(new Promise<void>((resolve) => clock.after(askEveryMs, resolve)));
    }
  }

  /**
   * A cap is only ever set with all that it counts on record. So this sets it, if that is so, and otherwise has the
   * workers record for it, and returns that recording. `counted` is one before which everything has been counted.
   */
  async function setOrRecord(cap: FrequencyCap, counted?: Recording): Promise<Recording | undefined> {
    let needed: Recording | undefined;
    await changeForAll(async ({ caps, recordings }, nowMs, trx) => {
      const otherCaps = caps.filter((other) => !isSame(other, cap));
      if (otherCaps.length >= maxCaps) throw invalid(`A project can have at most ${maxCaps} caps. Remove one first`);
      const own = recordings.find((one) => isSame(one, cap));
      const otherRecordings = recordings.filter((one) => one !== own);
      if ((own && own.sinceMs === counted?.sinceMs) || caps.some((other) => isRecordedFor(cap, other))) {
        await context.audit(trx, { action: 'setCap', subject: project, details: { ...cap } });
        return { caps: [...otherCaps, cap].sort(inOrder), recordings: otherRecordings };
      }
      const { category, perMs } = cap;
      needed = { category, perMs, sinceMs: own?.sinceMs ?? nowMs, untilMs: nowMs + recordingMs };
      return { caps, recordings: [...otherRecordings, needed] };
    });
    return needed;
  }

  return {
    async setCap(given: CapOptions): Promise<CapSet> {
      const cap = await readCap(given);
      const warnings = await similarCategoryWarnings(scope, cap.category ?? undefined, 'A cap');
      for (let recording = await setOrRecord(cap); recording; recording = await setOrRecord(cap, recording))
        await countEarlierMessages(scope, recording);
      return { cap, warnings };
    },

    caps: (): Promise<FrequencyCap[]> => readCaps(scope.db.sql, scope),

    async removeCaps(which: CapFilter = {}): Promise<FrequencyCap[]> {
      const { category = null, per } = readOptions('a filter of caps', capFilter, which);
      let removed: FrequencyCap[] = [];
      await changeForAll(async ({ caps, recordings }, _nowMs, trx) => {
        removed = caps.filter((cap) => cap.category === category && (per === undefined || cap.perMs === per));
        if (removed.length === 0) {
          const subject = category === null ? 'all categories together' : JSON.stringify(category);
          const period = per === undefined ? '' : ' with that period';
          throw new PushpaceError('not-found', `There is no cap on ${subject}${period}`);
        }
        for (const { max, perMs } of removed)
          await context.audit(trx, { action: 'removeCaps', subject: project, details: { category, max, perMs } });
        return { caps: caps.filter((cap) => !removed.includes(cap)), recordings };
      });
      return removed;
    },
  };
}
