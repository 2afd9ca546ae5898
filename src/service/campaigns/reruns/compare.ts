// What a request's audience has in common with earlier campaigns.
import { isDeepStrictEqual } from 'node:util';
import { readWholeAudience } from '../../../store/audiences/read-blocks.js';
import type { EarlierRun } from '../../../store/campaigns/earlier-runs.js';
import { DigestSet } from '../../../store/people/digest-set.js';
import { compareAudiences, compareRows, countMembers } from '../../../store/people/members.js';
import type { Scope } from '../../../store/scope.js';
import type { StoredAudience } from '../../audiences/loading/load.js';
import { columnsOf } from '../../audiences/rows/duplicates.js';
import type { CheckedRequest } from '../request.js';
import { withResults } from '../results.js';

/** What has been counted so far, by the other audience's id. Audiences never change, so a launch reuses its plan's. */
export type Compared = Record<'devices' | 'rows', Record<number, number>>;

export interface Job {
  request: CheckedRequest;
  loaded: StoredAudience;
  compared: Compared;
}

export interface Overlap {
  earlier: EarlierRun;
  size: number;
  earlierSize: number;
  /** The devices that both have. Of whole messages, only those that are alike count. */
  devices: number;
  /** Those of them whose values for the message are the same too. */
  rows: number;
}

const sizeOf = ({ counts, header }: EarlierRun) => countMembers(counts.total, header.skipped);

/** A campaign whose rows have been removed is taken to have had all the devices that it could have had. */
export async function compare(scope: Scope, job: Job, runs: EarlierRun[], byValues = true): Promise<Overlap[]> {
  const { request, loaded, compared } = job;
  const columns = byValues ? columnsOf(request.template) : [];
  const by = request.template ? { fields: columns } : 'message';
  const needsRows = !request.template || columns.length > 0;

  const size = countMembers(loaded.summary.total, loaded.summary.skipped);
  const othersOf = (some: EarlierRun[]) =>
    some.flatMap(({ audience }) => (audience === null || audience === loaded.audience ? [] : audience));
  async function countRows(others: number[]): Promise<void> {
    const unread = others.filter((other) => needsRows && compared.rows[other] === undefined);
    for (const [other, count] of await compareRows(scope, loaded.audience, unread, by)) compared.rows[other] = count;
  }

  // A list of the same size is likely the same list. If all its rows are alike, its devices need no pass of their own.
  const sameSized = othersOf(runs.filter((earlier) => sizeOf(earlier) === size));
  await countRows(sameSized);
  for (const other of sameSized) if (compared.rows[other] === size) compared.devices[other] = size;
  const unseen = othersOf(runs).filter((other) => compared.devices[other] === undefined);
  for (const [other, count] of await compareAudiences(scope, loaded.audience, unseen)) compared.devices[other] = count;
  await countRows(othersOf(runs).filter((other) => compared.devices[other]));

  return runs.map((earlier) => {
    const earlierSize = sizeOf(earlier);
    const devices = compared.devices[earlier.audience ?? 0] ?? Math.min(size, earlierSize);
    const rows = compared.rows[earlier.audience ?? 0] ?? devices;
    return { earlier, size, earlierSize, devices: request.template ? devices : rows, rows };
  });
}

/** How many of the campaign's pending devices the request leaves out on purpose. */
export async function countLeftOut(scope: Scope, { request, loaded }: Job, earlier: EarlierRun): Promise<number> {
  // Under the same filters, a row that no longer passes is only a changed row of a live table.
  const hasSameFilters = isDeepStrictEqual(request.where?.expressions, earlier.spec.where);
  const reasons = hasSameFilters ? ['excluded'] : ['excluded', 'filtered'];
  if (!reasons.some((reason) => loaded.summary.skipped[reason])) return 0;

  // One device may have two rows, of which only one is left out.
  const [leftOut, kept] = [new DigestSet(), new DigestSet()];
  let count = 0;
  try {
    for await (const page of readWholeAudience(scope, loaded.audience)) {
      for (const row of page.flatMap(({ rows }) => rows)) {
        if (row.skip === undefined) kept.add(row.target);
        else if (reasons.includes(row.skip)) leftOut.add(row.target);
      }
    }
    for await (const page of withResults(scope, earlier, { outcomes: ['pending'] }))
      for (const [{ target }, { outcome }] of page)
        if (outcome === 'pending' && leftOut.has(target) && !kept.has(target)) count++;
    return count;
  } finally {
    leftOut.release();
    kept.release();
  }
}
