import type { Refusal, Verdict } from '../../fcm/transport.js';
import { canarySize } from '../../policy/campaign-guard.js';
import { retryDelayMs } from '../../policy/retry.js';
import { invariant } from '../../runtime/invariant.js';
import { isFanout, type Row } from '../../store/rows/row.js';
import type { ActiveCampaign, Suspect } from '../claim/active-campaign.js';
import type { QueuedRow } from '../claim/queued-row.js';
import type { CommitBuffer } from '../sync/commit-buffer.js';
import { meaningOf } from './answer-meanings.js';

/**
 * Does to a row what its answer means, as `answer-meanings.ts` lists it, and ends or postpones rows that cannot go.
 *
 * A refusal that may be the whole campaign's fault does not end its row at once. The campaign's guard keeps the row as a
 * suspect until later answers either clear the campaign, and the row is refused, or halt it, and the row stays pending.
 */
export class Settler {
  readonly #commitBuffer: CommitBuffer;
  readonly #project: string;
  readonly #now: () => number;

  constructor(commitBuffer: CommitBuffer, project: string, now: () => number) {
    this.#commitBuffer = commitBuffer;
    this.#project = project;
    this.#now = now;
  }

  /** `requestId` counts up in the order of sending. */
  answer(requestId: number, queued: QueuedRow, verdict: Verdict, latencyMs: number): void {
    const { campaign } = queued;
    if (typeof verdict === 'string') {
      queued.countAttempt();
      queued.noteVersion(campaign.version);
      this.#commitBuffer.settle(queued, { outcome: 'accepted', messageId: verdict });
      return this.#tellGuard(campaign, requestId, undefined);
    }
    const meaning = meaningOf(verdict);
    if (meaning.row === 'requeue') return this.#requeue(queued);
    if (meaning.row === 'retry') return this.retry(queued, verdict, latencyMs);
    if (meaning.campaignFault && campaign.guard) {
      queued.moveTo('suspect');
      return this.#tellGuard(campaign, requestId, { queued, refusal: verdict });
    }
    this.#refuse({ queued, refusal: verdict });
    this.#tellGuard(campaign, requestId, undefined);
  }

  /** Has the row tried again after a backoff, on this route. */
  retry(queued: QueuedRow, refusal: Refusal, latencyMs: number, route = queued.route): void {
    const { row, campaign, withdrawnFor } = queued;
    const nowMs = this.#now();
    queued.countAttempt();
    queued.noteFailure(failureOf(queued, refusal), nowMs - latencyMs, route);
    if (meaningOf(refusal).maybeSent) {
      queued.noteMaybeSent(queued.route, campaign.version);
      if (campaign.atMostOnce(row)) return this.#commitBuffer.settle(queued, { outcome: 'unknown', ...row.failure });
    }
    if (withdrawnFor) return this.#commitBuffer.settle(queued, { outcome: 'cancelled', reason: withdrawnFor });
    // A millisecond more, because the store's clock is read in whole ones.
    const dueAtMs = nowMs + 1 + retryDelayMs(queued.attempts, refusal, this.#commitBuffer.jitter);
    const morningMs = campaign.nightEndsAtMs?.(row.zone, dueAtMs);
    if (morningMs === undefined) this.postpone(queued, dueAtMs);
    else this.postponeOvernight(queued, dueAtMs, morningMs);
  }

  /** Ends a row whose time has run out, or will have before it could next be sent. */
  expire(queued: QueuedRow): void {
    const outcome = queued.retriesEndMs < queued.deadlineMs ? 'failed' : 'expired';
    this.#commitBuffer.settle(queued, { outcome, reason: 'deadline', ...queued.row.failure });
  }

  skipSuppressed(queued: QueuedRow): void {
    this.#commitBuffer.settle(queued, { outcome: 'skipped', reason: 'suppressed' });
  }

  /** Has a row that must not go before `untilMs` wait in the store, which uses up no attempt. */
  postpone(queued: QueuedRow, untilMs: number): void {
    if (untilMs >= queued.endMs) this.expire(queued);
    else this.#commitBuffer.move(queued, untilMs);
  }

  /**
   * For a row that its route cannot take now. `dueAtMs` is only when to look again, so the row keeps its whole lifetime.
   * With `route`, it waits for that side's workers.
   */
  awaitRoute(queued: QueuedRow, dueAtMs: number, route?: string): void {
    this.#commitBuffer.move(queued, dueAtMs, route);
  }

  /**
   * Has the row wait out its zone's night hours. They do not count against its retry window, or a row that failed in the
   * evening would never be retried.
   */
  postponeOvernight(queued: QueuedRow, fromMs: number, morningMs: number): void {
    if (fromMs < queued.retriesEndMs) queued.lengthenRetryWindow(morningMs - fromMs);
    this.postpone(queued, morningMs);
  }

  /** Decides the suspects that a campaign's guard still holds, when no more answers are coming to decide them. */
  closeGuard({ guard, queues }: ActiveCampaign): void {
    if (!guard?.holding) return;
    // A campaign that was stopped part-way may yet prove to be at fault. One that has run out never will.
    const stoppedPartWay = queues.some(({ chunks }) => [...chunks].some(({ releasing }) => releasing));
    const undecided = guard.suspicious && stoppedPartWay;
    for (const suspect of guard.takeSuspects()) {
      if (undecided) this.#putBack(suspect.queued);
      else this.#refuse(suspect);
    }
  }

  /** Without a suspect, the answer speaks for the campaign. */
  #tellGuard(campaign: ActiveCampaign, requestId: number, suspect: Suspect | undefined): void {
    if (campaign.halted) {
      if (suspect) this.#putBack(suspect.queued);
      return;
    }
    const atFault = campaign.guard?.note(requestId, suspect, this.#refuse);
    if (!campaign.guard || !atFault) return;
    const suspects = campaign.guard.takeSuspects();
    for (const { queued } of suspects) this.#putBack(queued);
    campaign.halt();
    this.#commitBuffer.haltCampaign(campaign.id, this.#causeOfHalt(suspects));
  }

  #causeOfHalt(suspects: readonly Suspect[]): string {
    const last = suspects.at(-1)?.refusal;
    const fault = last && meaningOf(last).campaignFault;
    invariant(last && fault, 'a campaign is only halted for refusals that can be its fault');
    const count = Math.min(suspects.length, canarySize);
    return `${count} of the last ${canarySize} recipients ${fault(this.#project)} (${last.detail ?? last.reason})`;
  }

  readonly #refuse = ({ queued, refusal }: Suspect): void => {
    const { row, campaign } = queued;
    const { reason } = refusal;
    queued.countAttempt();
    // A Live Activity has a token of its own, which ends with it, and FCM does not say which of the two it means.
    if (!meaningOf(refusal).deadTarget || campaign.isLiveActivity(row))
      return this.#commitBuffer.settle(queued, { outcome: 'failed', ...failureOf(queued, refusal) });
    if (!isFanout(row))
      this.#commitBuffer.noteDead({ target: row.target, id: row.id, userId: row.userId, reason, atMs: this.#now() });
    // The reason says it all, and a campaign may have millions of dead tokens.
    const failure = campaign.isSingles ? failureOf(queued, refusal) : { reason };
    this.#commitBuffer.settle(queued, { outcome: 'dead', ...failure });
  };

  /** A suspect that is not found at fault stays pending, and goes first when its campaign resumes. Its attempt counts. */
  #putBack(queued: QueuedRow): void {
    queued.countAttempt();
    this.#commitBuffer.move(queued, 0);
  }

  /** The row uses up no attempt, and is the next of its queue to go. */
  #requeue(queued: QueuedRow): void {
    const { chunk, withdrawnFor } = queued;
    if (withdrawnFor) return this.#commitBuffer.settle(queued, { outcome: 'cancelled', reason: withdrawnFor });
    if (queued.mustAskAgain) return this.#commitBuffer.move(queued, this.#now());
    queued.moveTo(chunk.releasing ? 'released' : 'cleared');
    if (chunk.released) this.#commitBuffer.touch(chunk);
  }
}

/** FCM's whole answer is kept only for a single send, whose caller may want it relayed. */
function failureOf(
  { campaign }: QueuedRow,
  { reason, detail, status, body, retryAfterMs }: Refusal,
): NonNullable<Row['failure']> {
  return campaign.isSingles ? { reason, detail, status, body, retryAfterMs } : { reason, detail };
}
