// The one table from what FCM said to what becomes of the row.
import type { Refusal, Verdict } from '../fcm/transport.js';
import { canarySize } from '../policy/campaign-guard.js';
import { retryDelayMs } from '../policy/retry.js';
import type { Row } from '../store/rows.js';
import type { ActiveCampaign, Suspect } from './active-campaign.js';
import type { CommitBuffer } from './commit-buffer.js';
import type { QueuedRow } from './local-queue.js';

/** Only full tokens are remembered as dead: an installation ID, which `token` also takes, can come back. */
const isFullToken = ({ kind, target }: Row) => kind === 'token' && !/^[cdef][\w-]{21}$/.test(target);

const campaignFaults: Partial<Record<Refusal['kind'], (project: string) => string>> = {
  malformed: () => 'are not FCM tokens. Check that the audience has the right column',
  'other-project': (project) => `belong to a Firebase project other than ${project}. Check the project and its key`,
  'not-found': (project) => `got a 404 that is not about them, from the project ${project}`,
  payload: () => 'were refused for the message itself',
};

export class Settler {
  readonly #commitBuffer: CommitBuffer;
  readonly #project: string;
  readonly #now: () => number;

  constructor(commitBuffer: CommitBuffer, project: string, now: () => number) {
    this.#commitBuffer = commitBuffer;
    this.#project = project;
    this.#now = now;
  }

  answer(id: number, entry: QueuedRow, verdict: Verdict, latencyMs: number): void {
    const { row } = entry;
    const { job } = entry.chunk.flow;
    if (typeof verdict === 'string') {
      this.#land(entry);
      row.attempts = (row.attempts ?? 0) + 1;
      this.#commitBuffer.settle(entry, { outcome: 'accepted', messageId: verdict });
      this.#guard(job, id, undefined);
      return;
    }
    switch (verdict.kind) {
      case 'unsent':
      case 'project':
        return this.#requeue(entry);
      case 'malformed':
      case 'other-project':
      case 'not-found':
      case 'payload':
        return job.guard
          ? this.#guard(job, id, { entry, refusal: verdict })
          : this.#refuse({ entry, refusal: verdict });
      case 'unregistered':
      case 'refused':
        this.#refuse({ entry, refusal: verdict });
        return this.#guard(job, id, undefined);
      case 'target-rate':
      case 'quota':
      case 'overload':
      case 'unclear':
        return this.#retry(entry, verdict, latencyMs);
    }
  }

  /** Ends a row whose time has run out, or will have before it could next be sent. */
  expire(entry: QueuedRow): void {
    const outcome = entry.retriesEndMs < entry.deadline ? 'failed' : 'expired';
    this.#commitBuffer.settle(entry, { outcome, reason: 'deadline', ...entry.row.failure });
  }

  /** It spends no attempt. With `route`, it waits for that side's workers. */
  postpone(entry: QueuedRow, untilMs: number, route?: string): void {
    if (untilMs >= entry.endMs) this.expire(entry);
    else this.#commitBuffer.move(entry, untilMs, route);
  }

  /** Decides the refusals that a campaign's guard still holds, when no more answers are coming to decide them. */
  closeGuard(job: ActiveCampaign): void {
    const { guard } = job;
    if (!guard?.holding) return;
    // A campaign that was stopped part-way may yet prove to be at fault. One that has run out never will.
    const undecided =
      guard.doubtful && [...job.flows.values()].some(({ chunks }) => [...chunks].some(({ releasing }) => releasing));
    for (const suspect of guard.takeSuspects()) {
      if (undecided) this.#requeue(suspect.entry);
      else this.#refuse(suspect);
    }
  }

  #guard(job: ActiveCampaign, id: number, suspect: Suspect | undefined): void {
    if (job.halted) {
      if (suspect) this.#requeue(suspect.entry);
      return;
    }
    if (!job.guard?.note(id, suspect, this.#refuse)) return;
    const suspects = job.guard.takeSuspects();
    for (const { entry } of suspects) this.#requeue(entry);
    const { kind, reason, detail } = suspects.at(-1)?.refusal ?? { kind: 'payload' };
    job.halted = true;
    this.#commitBuffer.haltCampaign(
      job.id,
      `${Math.min(suspects.length, canarySize)} of the last ${canarySize} recipients ${campaignFaults[kind]?.(this.#project)} (${detail ?? reason})`,
    );
  }

  readonly #refuse = ({ entry, refusal }: Suspect): void => {
    const { row } = entry;
    this.#land(entry);
    row.attempts = (row.attempts ?? 0) + 1;
    const dead = refusal.kind === 'unregistered' || refusal.kind === 'malformed';
    if (dead && isFullToken(row))
      this.#commitBuffer.noteDead({ target: row.target, id: row.id, reason: refusal.reason, atMs: this.#now() });
    const failure = failureOf(entry, refusal);
    this.#commitBuffer.settle(
      entry,
      dead && entry.chunk.flow.job.spec
        ? { outcome: 'dead', reason: refusal.reason }
        : { outcome: dead ? 'dead' : 'failed', ...failure },
    );
  };

  #retry(entry: QueuedRow, refusal: Refusal, latencyMs: number): void {
    const { row } = entry;
    const { job } = entry.chunk.flow;
    const nowMs = this.#now();
    this.#land(entry);
    row.attempts = (row.attempts ?? 0) + 1;
    row.failure = failureOf(entry, refusal);
    row.path = entry.path;
    if (refusal.kind === 'unclear') {
      row.maybeSent = true;
      if (job.atMostOnce(row)) return this.#commitBuffer.settle(entry, { outcome: 'unknown', ...row.failure });
    }
    if (entry.withdrawn) return this.#commitBuffer.settle(entry, { outcome: 'cancelled', reason: entry.withdrawn });
    if (row.firstTriedAt === undefined) {
      row.firstTriedAt = Math.floor(nowMs - latencyMs);
      const { ownLifetimeMs = Number.POSITIVE_INFINITY, ownExpiresAtMs = Number.POSITIVE_INFINITY } =
        job.ownLifetime(row);
      if (!job.expires(row)) row.deadline = Math.min(entry.deadline, row.firstTriedAt + ownLifetimeMs, ownExpiresAtMs);
    }
    // A millisecond more, because the store's clock is read in whole ones.
    const dueAtMs = nowMs + 1 + retryDelayMs(row.attempts, refusal, this.#commitBuffer.jitter);
    if (dueAtMs >= entry.endMs) this.expire(entry);
    else this.#commitBuffer.move(entry, dueAtMs);
  }

  /** It spends no attempt, and is the next of its flow to go. */
  #requeue(entry: QueuedRow): void {
    this.#land(entry);
    if (entry.withdrawn) this.#commitBuffer.settle(entry, { outcome: 'cancelled', reason: entry.withdrawn });
    else if (!entry.chunk.releasing) entry.chunk.flow.cleared.pushFront(entry);
  }

  #land(entry: QueuedRow): void {
    entry.out = false;
    if (--entry.chunk.out > 0 || !entry.chunk.releasing) return;
    this.#commitBuffer.touch(entry.chunk);
    this.#commitBuffer.hurried = true;
  }
}

/** FCM's whole answer is kept only for a single send, whose caller may want it relayed. */
function failureOf(
  { chunk }: QueuedRow,
  { reason, detail, status, body, retryAfterMs }: Refusal,
): NonNullable<Row['failure']> {
  return chunk.flow.job.spec ? { reason, detail } : { reason, detail, status, body, retryAfterMs };
}
