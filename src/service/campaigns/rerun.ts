// Decides whether a request starts a campaign or belongs to an earlier one. Every door comes through here twice: once
// for the plan, and again under the launch lock.

import { hash } from 'node:crypto';
import type { ListDifference } from '../../contract/drafts.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { sortKeys } from '../../contract/values.js';
import { messagesOf } from '../../store/campaigns/amendments.js';
import {
  type CampaignRecord,
  firstDueAtMs,
  hasIntents,
  listCampaigns,
  readSpec,
} from '../../store/campaigns/campaigns.js';
import { listEarlierRuns } from '../../store/campaigns/earlier-runs.js';
import { messageDigestOf } from '../../store/campaigns/message-digest.js';
import type { Sql } from '../../store/database.js';
import type { Scope } from '../../store/scope.js';
import { columnsOf } from '../audiences/identity.js';
import type { LoadedAudience } from '../audiences/load.js';
import { countLeftOut } from './left-out.js';
import {
  isHalfOrMore,
  measureOverlap,
  memberCount,
  noOverlap,
  type Overlap,
  presumedOverlap,
  sampleProbes,
} from './overlap.js';
import type { CheckedRequest } from './request.js';
import { hasBegun, hasEnded, nextDayMs, refusal, repeatWindowMs, type Verdict, verdictOn } from './rerun-rule.js';
import { addTakenDates, sharesLocalTime, type TakenDates } from './taken-dates.js';

export interface Start {
  action: 'start';
  warnings: string[];
  /** Runs of the job from earlier days, whose remainders are cancelled as this one starts. */
  replaced: CampaignRecord[];
  takenDates: TakenDates;
}

export type Decision = Start | { action: 'resume' | 'leave'; earlier: CampaignRecord; difference: ListDifference };

export const takenDatesOf = (decision: Decision | undefined): TakenDates | undefined =>
  decision?.action === 'start' ? decision.takenDates : undefined;

/** A start further back than this is more likely a wrong date than a late command. */
const maxLateMs = 15 * 60_000;

/** A local-time job must see yesterday's run, even one whose only zone ended over a day ago. */
const localLookBackMs = 48 * 60 * 60_000;

function overlapWarnings(earlier: CampaignRecord, { samePeople }: Overlap): string[] {
  if (hasEnded(earlier) || !hasBegun(earlier)) return [];
  return [
    `The unfinished campaign "${earlier.name}" has this message for ${samePeople} of these recipients, who will get it twice.`,
  ];
}

const replacementWarning = ({ name, counts }: CampaignRecord) =>
  `An earlier day's run of this job, "${name}", stopped with ${counts.pending} recipients pending. It will be cancelled, and this run goes to everyone.`;

const mayHaveBegun = async (sql: Sql, campaign: CampaignRecord) => hasBegun(campaign) || hasIntents(sql, campaign.id);

function endedSinceMs(scope: Scope, { atLocal }: CheckedRequest): number {
  return scope.db.now() - (atLocal ? localLookBackMs : repeatWindowMs);
}

/** Whether the store has any campaign that this request could be repeating, whoever its audience turns out to be. */
export async function mayRepeat(scope: Scope, request: CheckedRequest): Promise<boolean> {
  const { id, dryRun, template } = request;
  if (dryRun) return false;
  const named = id === undefined ? [] : await listCampaigns(scope.db.sql, scope, { name: id });
  const withMessage = await listEarlierRuns(scope.db.sql, scope, {
    messageDigest: messageDigestOf(template?.source),
    probes: undefined,
    minHits: 0,
    endedSinceMs: endedSinceMs(scope, request),
    afterCampaign: 0,
  });
  return named.length + withMessage.length > 0;
}

/**
 * One request, held against the campaigns before it. Comparing two audiences can take many seconds, so it is never done
 * under a lock: `decide` compares and remembers, and `decideLocked` uses only what is remembered. Audiences never
 * change, so a comparison never goes stale.
 */
export class RerunCheck {
  /** The same for the same message, recipients and values. Format 1 made it alike. */
  readonly fingerprint: string;
  readonly messageDigest: string;
  readonly #overlaps = new Map<number, Overlap>();
  /** By campaign, how many of its pending recipients this request leaves out on purpose. */
  readonly #leftOut = new Map<number, number>();
  readonly #scope: Scope;
  readonly #request: CheckedRequest;
  readonly #loaded: LoadedAudience;
  /** The campaign whose rows this request resends. */
  readonly #resent: string | undefined;

  constructor(scope: Scope, request: CheckedRequest, loaded: LoadedAudience) {
    this.#scope = scope;
    this.#request = request;
    this.#loaded = loaded;
    const { template, to } = request;
    const { fingerprint, valueSums } = loaded.summary;
    this.#resent = to && 'campaign' in to ? to.campaign : undefined;
    const values = columnsOf(template)
      .sort()
      .map((name) => valueSums[name]);
    const identity = JSON.stringify([template?.source, fingerprint, values, this.#resent], sortKeys);
    this.fingerprint = hash('sha256', identity, 'base64url');
    this.messageDigest = messageDigestOf(template?.source);
  }

  /** Throws when neither starting nor carrying on is safe. */
  async decide(): Promise<Decision> {
    for (;;) {
      const decision = await this.#decide(this.#scope.db.sql);
      if (!Array.isArray(decision)) return decision;
      for (const earlier of decision) await this.#compare(earlier);
    }
  }

  /** Gives nothing if a campaign has appeared that `decide` must look at first. */
  async decideLocked(trx: Sql): Promise<Decision | undefined> {
    const decision = await this.#decide(trx);
    return Array.isArray(decision) ? undefined : decision;
  }

  /** A decision, or the campaigns that must be compared before there can be one. */
  async #decide(sql: Sql): Promise<Decision | CampaignRecord[]> {
    const { id, at, dryRun } = this.#request;
    const [named] = id === undefined || dryRun ? [] : await listCampaigns(sql, this.#scope, { name: id });
    if (named) return this.#decideOnNamed(sql, named);

    const start: Start = { action: 'start', warnings: [], replaced: [], takenDates: {} };
    const uncompared: CampaignRecord[] = [];
    // The newest campaign that stands in the way decides.
    const candidates = await this.#candidates(sql);
    for (const earlier of candidates) {
      const overlap =
        earlier.audience === null ? presumedOverlap(this.#loaded.summary, earlier) : this.#overlaps.get(earlier.id);
      if (overlap?.samePeople === 0) continue;
      const verdict = await this.#verdictOn(sql, earlier);
      if (verdict === 'ignore') continue;
      if (!overlap) uncompared.push(earlier);
      else if (!this.#isSameJob(earlier, overlap)) start.warnings.push(...overlapWarnings(earlier, overlap));
      else if (verdict === 'replace') start.replaced.push(earlier);
      else return uncompared.length > 0 ? uncompared : this.#follow(verdict, earlier, overlap);
    }
    if (uncompared.length === 0 && this.#request.atLocal)
      uncompared.push(...(await this.#takeDates(sql, candidates, start)));
    if (uncompared.length > 0) return uncompared;
    if (at !== undefined && at < this.#scope.db.now() - maxLateMs)
      throw invalid(`at: ${new Date(at).toISOString()} is in the past`, { option: 'at' });
    start.warnings.push(...start.replaced.map(replacementWarning));
    return start;
  }

  /** Adds the dates that earlier runs of this job have taken. Returns the campaigns that must be compared first. */
  async #takeDates(sql: Sql, candidates: CampaignRecord[], start: Start): Promise<CampaignRecord[]> {
    const uncompared: CampaignRecord[] = [];
    for (const earlier of candidates) {
      const spec = await readSpec(this.#scope, earlier.id, sql);
      if (!sharesLocalTime(this.#request, spec)) continue;
      const overlap = this.#overlaps.get(earlier.id);
      if (!overlap) {
        uncompared.push(earlier);
        continue;
      }
      // A daily job's values change from day to day. Within one day, other values make another message.
      const isFromAnotherDay = this.#scope.db.now() - earlier.createdAtMs >= nextDayMs;
      if (!isHalfOrMore(isFromAnotherDay ? overlap.samePeople : overlap.sameRows, this.#loaded.summary)) continue;
      const cancelled = earlier.state === 'cancelled' || start.replaced.includes(earlier);
      if (cancelled && !(await mayHaveBegun(sql, earlier))) continue;
      addTakenDates(start.takenDates, this.#request, { earlier, spec, cancelled });
    }
    return uncompared;
  }

  async #decideOnNamed(sql: Sql, earlier: CampaignRecord): Promise<Decision | CampaignRecord[]> {
    if (earlier.deleted)
      throw new PushpaceError(
        'conflict',
        `The campaign "${earlier.name}" has ended and been deleted, and an id is sent only once. If this is another campaign, give it a new \`id\``,
        { option: 'id' },
      );
    const overlap = this.#overlaps.get(earlier.id);
    if (!overlap) return [earlier];
    if (earlier.fingerprint === this.fingerprint || this.#isSameJob(earlier, overlap))
      return this.#follow(await this.#verdictOn(sql, earlier), earlier, overlap);
    const wayOn = hasEnded(earlier)
      ? 'If this is another campaign'
      : 'Finish it with `resume` or, if this is another campaign';
    throw new PushpaceError(
      'conflict',
      `The campaign "${earlier.name}" exists with another message, or a mostly different audience. ${wayOn}, give it a new \`id\``,
      { option: 'id', campaign: earlier.name },
    );
  }

  async #candidates(sql: Sql): Promise<CampaignRecord[]> {
    const { to, again, dryRun } = this.#request;
    const { summary } = this.#loaded;
    if (!to || again || dryRun || memberCount(summary.total, summary.skipped) === 0) return [];
    // Resending a campaign's rows repeats neither that campaign nor those that led up to it.
    const [resent] = this.#resent === undefined ? [] : await listCampaigns(sql, this.#scope, { name: this.#resent });
    const { probes, minHits } = sampleProbes(summary);
    return listEarlierRuns(sql, this.#scope, {
      messageDigest: this.messageDigest,
      probes,
      minHits,
      endedSinceMs: endedSinceMs(this.#scope, this.#request),
      afterCampaign: resent?.id ?? 0,
    });
  }

  /** With mostly other values it is another message, unless that would get round a pause or a cancel, or double a half-sent job. */
  #isSameJob(earlier: CampaignRecord, { sameRows, samePeople }: Overlap): boolean {
    const valuesDecide = earlier.state === 'finished' || (earlier.state === 'running' && !hasBegun(earlier));
    return isHalfOrMore(valuesDecide ? sameRows : samePeople, this.#loaded.summary);
  }

  #follow(verdict: Verdict, earlier: CampaignRecord, { sameRows }: Overlap): Decision {
    if (verdict instanceof PushpaceError) throw verdict;
    const { summary } = this.#loaded;
    const difference = {
      added: memberCount(summary.total, summary.skipped) - sameRows,
      removed: memberCount(earlier.counts.total, earlier.header.skipped) - sameRows,
    };
    if (!hasEnded(earlier) && difference.added > sameRows)
      throw refusal({ request: this.#request, earlier }, 'has other values for most of them');
    const leftOut = this.#leftOut.get(earlier.id);
    if (!hasEnded(earlier) && leftOut)
      throw refusal(
        { request: this.#request, earlier },
        `would send to ${leftOut} whom \`exclude\` or \`where\` now leaves out`,
      );
    return { action: verdict === 'resume' ? 'resume' : 'leave', earlier, difference };
  }

  async #verdictOn(sql: Sql, earlier: CampaignRecord): Promise<Verdict> {
    const { summary, displayed } = this.#loaded;
    return verdictOn({
      request: this.#request,
      displayed,
      recipients: memberCount(summary.total, summary.skipped),
      earlier,
      spec: await readSpec(this.#scope, earlier.id, sql),
      mayHaveBegun: await mayHaveBegun(sql, earlier),
      firstDueAtMs: await firstDueAtMs(sql, earlier.id),
      nowMs: this.#scope.db.now(),
    });
  }

  async #compare(earlier: CampaignRecord): Promise<void> {
    const overlap = await this.#measure(earlier);
    const hasOthers = memberCount(earlier.counts.total, earlier.header.skipped) > overlap.sameRows;
    if (!hasEnded(earlier) && hasOthers && this.#isSameJob(earlier, overlap))
      this.#leftOut.set(earlier.id, await countLeftOut(this.#scope, this.#request, this.#loaded, earlier));
    this.#overlaps.set(earlier.id, overlap);
  }

  async #measure(earlier: CampaignRecord): Promise<Overlap> {
    const { fingerprint } = this;
    const { id, template, atLocal } = this.#request;
    // A campaign that was found by its id may have any message.
    if (earlier.name === id && earlier.fingerprint !== fingerprint) {
      const messages = messagesOf(await readSpec(this.#scope, earlier.id));
      if (!messages.map(messageDigestOf).includes(this.messageDigest)) return noOverlap;
    }
    return measureOverlap(
      this.#scope,
      { ...this.#loaded, fingerprint, template, needsPeople: atLocal !== undefined },
      earlier,
    );
  }
}
