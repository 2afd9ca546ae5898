// Whether a request starts a campaign, or is an earlier one. "Running a command twice" in docs/cli.md is this rule.

import type { ListDifference } from '../../../contract/reruns.js';
import { hasEnded } from '../../../contract/states.js';
import { sortKeys } from '../../../contract/values.js';
import { type CampaignRecord, hasIntents, listCampaigns } from '../../../store/campaigns/campaigns.js';
import { type EarlierRun, listEarlierRuns } from '../../../store/campaigns/earlier-runs.js';
import { messageDigestOf } from '../../../store/campaigns/message-digest.js';
import type { Sql } from '../../../store/database.js';
import type { Scope } from '../../../store/scope.js';
import type { Context } from '../../context.js';
import type { CheckedRequest } from '../request.js';
import type { TakenDates } from '../schedule.js';
import { isBeingSent } from '../senders.js';
import { compare, countLeftOut, type Job, type Overlap } from './compare.js';
import { findTakenDates, isCutShort, lookBackMs, withinTwelveHours } from './times.js';
import { refuse } from './words.js';

/** `newest` is the last campaign that was taken into account. */
export type Decision = { newest: number } & (
  | { action: 'start'; takenDates: TakenDates }
  | { action: 'resume' | 'leave'; earlier: CampaignRecord; difference: ListDifference | undefined }
);

/** This many devices may get a message twice, so that a test on a few phones does not stand in the way of the list. */
const maxTestDevices = 10;

/** The campaign that has the request's id, or else those that it may repeat. The newest first. */
export async function findEarlier(sql: Sql, scope: Scope, request: CheckedRequest, afterId = 0): Promise<EarlierRun[]> {
  const { id, again, dryRun, to, atLocal, template } = request;
  if (dryRun) return [];
  const query = { messageDigest: messageDigestOf(template?.source), afterId };
  const named = id === undefined ? [] : await listEarlierRuns(sql, scope, { ...query, afterId: 0, name: id });
  if (named.length > 0) return named.filter((run) => run.id > afterId);
  if (!to || again || (id !== undefined && !atLocal)) return [];
  // A resend repeats neither its first campaign nor those that led up to it.
  const [resent] = 'campaign' in to ? await listCampaigns(sql, scope, { name: to.campaign }) : [];
  const runs = await listEarlierRuns(sql, scope, { ...query, sinceMs: scope.db.now() - lookBackMs });
  return runs.filter((run) => run.id > (resent?.id ?? 0) && !request.excludeCampaigns?.includes(run.name));
}

/** Throws if the request is refused. It may read whole audiences, and wait for a lease to end, so hold no lock. */
export async function decide(context: Context, job: Job): Promise<Decision> {
  const { scope } = context;
  const { id } = job.request;
  const runs = await findEarlier(scope.db.sql, scope, job.request);
  const newest = runs[0]?.id ?? 0;
  const named = runs.find(({ name }) => name === id);
  const same = named ? await checkNamed(scope, job, named) : id === undefined && (await guard(context, job, runs));
  if (!same) return { newest, action: 'start', takenDates: await findTakenDates(scope, job, runs) };

  const { earlier, size, earlierSize, rows } = same;
  if (!hasEnded(earlier)) await checkAgrees(scope, job, same);
  const difference = earlier.audience === null ? undefined : { added: size - rows, removed: earlierSize - rows };
  return { newest, action: isCutShort(earlier) ? 'resume' : 'leave', earlier, difference };
}

async function checkNamed(scope: Scope, job: Job, earlier: EarlierRun): Promise<Overlap> {
  if (earlier.deleted) throw refuse(earlier, { reason: 'id-deleted' });
  if (!earlier.hasMessage) throw refuse(earlier, { reason: 'other-message' });
  const [overlap] = (await compare(scope, job, [earlier])) as [Overlap];
  if (overlap.devices * 2 < overlap.size) throw refuse(earlier, { reason: 'other-audience' });
  if (overlap.rows * 2 < overlap.size) throw refuse(earlier, { reason: 'other-values' });
  if (job.request.again && hasEnded(earlier)) throw refuse(earlier, { reason: 'id-used' });
  return overlap;
}

/** For a request with no id. Returns the campaign to resume, if there is one. */
async function guard(context: Context, job: Job, runs: EarlierRun[]): Promise<Overlap | undefined> {
  const { scope } = context;
  const clashes: (Overlap & { shared: number; isSameList: boolean })[] = [];
  for (const overlap of await compare(scope, job, await withinTwelveHours(context, job, runs))) {
    const { earlier, size, earlierSize, devices, rows } = overlap;
    const shared = rows < devices && (await valuesMatter(scope, earlier)) ? rows : devices;
    const isSameList = shared > 0 && shared * 10 >= Math.max(size, earlierSize) * 9;
    if (isSameList || shared > maxTestDevices) clashes.push({ ...overlap, shared, isSameList });
  }
  const clash = clashes.find(({ isSameList }) => isSameList) ?? clashes[0];
  if (!clash) return undefined;
  const { earlier, shared, isSameList, size, rows } = clash;
  if (earlier.audience === null) throw refuse(earlier, { reason: 'rows-removed', devices: shared });
  if (!isSameList || !isCutShort(earlier) || (earlier.state === 'running' && (await isBeingSent(context, earlier))))
    throw refuse(earlier, { reason: 'same-message', devices: shared });
  if (rows * 2 < size) throw refuse(earlier, { reason: 'other-values' });
  return clash;
}

/** Other values make another message, unless that would get round a pause or a cancel, or double a half-sent job. */
async function valuesMatter(scope: Scope, { id, state, counts }: EarlierRun): Promise<boolean> {
  if (state !== 'running') return state === 'finished';
  return counts.pending + counts.skipped === counts.total && !(await hasIntents(scope.db.sql, id));
}

/** A campaign keeps its own list and options, so it must not do what this request has asked to avoid. */
async function checkAgrees(scope: Scope, job: Job, { earlier, earlierSize, devices }: Overlap): Promise<void> {
  const option = otherOption(job.request, earlier, scope.db.now());
  if (option) throw refuse(earlier, { reason: 'other-options', option });
  const leftOut = devices < earlierSize ? await countLeftOut(scope, job, earlier) : 0;
  if (leftOut > 0) throw refuse(earlier, { reason: 'left-out', devices: leftOut });
}

function otherOption(request: CheckedRequest, { spec, header }: EarlierRun, nowMs: number): string | undefined {
  const askedMs = Math.max(nowMs, request.at ?? 0);
  if (spec.terms?.atLocal && !request.atLocal && header.startsAtMs > askedMs) return 'atLocal';
  if (askedMs > Math.max(nowMs, header.startsAtMs) || askedMs < (spec.at ?? 0)) return 'at';
  if (request.atMostOnce && !spec.atMostOnce) return 'atMostOnce';
  const kept: Record<string, unknown> = { ...spec.terms, priority: header.lane };
  const differs = ([name, value]: [string, unknown]) =>
    JSON.stringify(value, sortKeys) !== JSON.stringify(kept[name], sortKeys);
  return Object.entries(request.terms).find(differs)?.[0];
}
