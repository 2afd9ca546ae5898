// The one table from what FCM said to what becomes of the row.
import type { Refusal, Verdict } from '../fcm/transport.js';
import { canarySize } from '../policy/campaign-guard.js';
import { retryDelayMs } from '../policy/retry.js';
import type { Row } from '../store/rows.js';
import type { Entry } from './flow.js';
import type { Job, Suspect } from './job.js';
import type { Journal } from './journal.js';

/** Only full tokens are remembered as dead: an installation ID, which `token` also takes, can come back. */
const isFullToken = ({ kind, target }: Row) => kind === 'token' && !/^[cdef][\w-]{21}$/.test(target);

const campaignFaults: Partial<Record<Refusal['kind'], (project: string) => string>> = {
  malformed: () => 'are not FCM tokens. Check that the audience has the right column',
  'other-project': (project) => `belong to a Firebase project other than ${project}. Check the project and its key`,
  'not-found': (project) => `got a 404 that is not about them, from the project ${project}`,
  payload: () => 'were refused for the message itself',
};

export class Settler {
  constructor(
    private readonly journal: Journal,
    private readonly project: string,
    private readonly now: () => number,
  ) {}

  answer(id: number, entry: Entry, verdict: Verdict, latencyMs: number): void {
    const { row } = entry;
    const { job } = entry.chunk.flow;
    if (typeof verdict === 'string') {
      this.#land(entry);
      row.attempts = (row.attempts ?? 0) + 1;
      this.journal.settle(entry, { outcome: 'accepted', messageId: verdict });
      this.#guard(job, id, undefined);
      return;
    }
    switch (verdict.kind) {
      case 'unsent':
      case 'project':
        return this.#giveBack(entry);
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
  lapse(entry: Entry): void {
    const outcome = entry.retriesEndMs < entry.deadline ? 'failed' : 'expired';
    this.journal.settle(entry, { outcome, reason: 'deadline', ...entry.row.failure });
  }

  /** It spends no attempt. With `route`, it waits for that side's workers. */
  postpone(entry: Entry, untilMs: number, route?: string): void {
    if (untilMs >= entry.endMs) this.lapse(entry);
    else this.journal.move(entry, untilMs, route);
  }

  /** Decides the refusals that a campaign's guard still holds, when no more answers are coming to decide them. */
  closeGuard(job: Job): void {
    const { guard } = job;
    if (!guard?.holding) return;
    // A campaign that was stopped part-way may yet prove to be at fault. One that has run out never will.
    const undecided =
      guard.doubtful && [...job.flows.values()].some(({ chunks }) => [...chunks].some(({ releasing }) => releasing));
    for (const suspect of guard.takeSuspects()) {
      if (undecided) this.#giveBack(suspect.entry);
      else this.#refuse(suspect);
    }
  }

  #guard(job: Job, id: number, suspect: Suspect | undefined): void {
    if (job.halted) {
      if (suspect) this.#giveBack(suspect.entry);
      return;
    }
    if (!job.guard?.note(id, suspect, this.#refuse)) return;
    const suspects = job.guard.takeSuspects();
    for (const { entry } of suspects) this.#giveBack(entry);
    const { kind, reason, detail } = suspects.at(-1)?.refusal ?? { kind: 'payload' };
    job.halted = true;
    this.journal.haltCampaign(
      job.id,
      `${Math.min(suspects.length, canarySize)} of the last ${canarySize} recipients ${campaignFaults[kind]?.(this.project)} (${detail ?? reason})`,
    );
  }

  readonly #refuse = ({ entry, refusal }: Suspect): void => {
    const { row } = entry;
    this.#land(entry);
    row.attempts = (row.attempts ?? 0) + 1;
    const dead = refusal.kind === 'unregistered' || refusal.kind === 'malformed';
    if (dead && isFullToken(row))
      this.journal.noteDead({ target: row.target, id: row.id, reason: refusal.reason, atMs: this.now() });
    const failure = failureOf(entry, refusal);
    this.journal.settle(
      entry,
      dead && entry.chunk.flow.job.spec
        ? { outcome: 'dead', reason: refusal.reason }
        : { outcome: dead ? 'dead' : 'failed', ...failure },
    );
  };

  #retry(entry: Entry, refusal: Refusal, latencyMs: number): void {
    const { row } = entry;
    const { job } = entry.chunk.flow;
    const nowMs = this.now();
    this.#land(entry);
    row.attempts = (row.attempts ?? 0) + 1;
    row.failure = failureOf(entry, refusal);
    row.path = entry.path;
    if (refusal.kind === 'unclear') {
      row.maybeSent = true;
      if (job.atMostOnce(row)) return this.journal.settle(entry, { outcome: 'unknown', ...row.failure });
    }
    if (entry.withdrawn) return this.journal.settle(entry, { outcome: 'cancelled', reason: entry.withdrawn });
    if (row.firstTriedAt === undefined) {
      row.firstTriedAt = Math.floor(nowMs - latencyMs);
      const { ownLifetimeMs = Number.POSITIVE_INFINITY, ownExpiresAtMs = Number.POSITIVE_INFINITY } =
        job.ownLifetime(row);
      if (!job.expires(row)) row.deadline = Math.min(entry.deadline, row.firstTriedAt + ownLifetimeMs, ownExpiresAtMs);
    }
    // A millisecond more, because the store's clock is read in whole ones.
    const dueAtMs = nowMs + 1 + retryDelayMs(row.attempts, refusal, this.journal.jitter);
    if (dueAtMs >= entry.endMs) this.lapse(entry);
    else this.journal.move(entry, dueAtMs);
  }

  /** It spends no attempt, and is the next of its flow to go. */
  #giveBack(entry: Entry): void {
    this.#land(entry);
    if (entry.withdrawn) this.journal.settle(entry, { outcome: 'cancelled', reason: entry.withdrawn });
    else if (!entry.chunk.releasing) entry.chunk.flow.cleared.pushFront(entry);
  }

  #land(entry: Entry): void {
    entry.out = false;
    if (--entry.chunk.out > 0 || !entry.chunk.releasing) return;
    this.journal.touch(entry.chunk);
    this.journal.hurried = true;
  }
}

/** FCM's whole answer is kept only for a single send, whose caller may want it relayed. */
function failureOf(
  { chunk }: Entry,
  { reason, detail, status, body, retryAfterMs }: Refusal,
): NonNullable<Row['failure']> {
  return chunk.flow.job.spec ? { reason, detail } : { reason, detail, status, body, retryAfterMs };
}
