import type { Clock } from '../../runtime/clock.js';
import type { LateSkip, Tally } from '../../store/campaigns/progress.js';
import type { OwnedDeadToken } from '../../store/people/dead.js';
import type { NewChunk } from '../../store/queue/chunks.js';
import type { Changes } from '../../store/queue/commit.js';
import { queueOf } from '../../store/queue/queues.js';
import { intoBlocks, type Result, type Row } from '../../store/rows/row.js';
import type { HeldChunk } from '../claim/held-chunk.js';
import type { QueuedRow } from '../claim/queued-row.js';
import type { Recorded } from '../options.js';

/** The part of a result that does not come from the row itself. */
type Report = Omit<Result, 'slot' | 'attempts' | 'maybeSent' | 'sentAt' | 'version'>;
type FinalReport = Report &
  ({ outcome: Exclude<Report['outcome'], 'pending' | 'skipped'> } | { outcome: 'skipped'; reason: LateSkip });

/** What one commit writes, and what its rows need once it is in the store. */
export interface Drained extends Changes {
  results: Recorded[];
  /** The rows that it clears to be sent. */
  intents: QueuedRow[];
}

/** Rows that will wait together in new chunks. */
interface MovedRows extends Omit<NewChunk, 'deadline' | 'rows'> {
  rows: Row[];
  /** Each row's `endMs`, in step. */
  endsMs: number[];
}

/** Due times are rounded up to this, so that rows which fail together wait in one chunk. */
const dueGrainMs = 500;

/** Callers who have waited in a long queue gain more from fewer commits than from hearing their results at once. */
const longQueue = { rows: 2000, resultWaitMs: 25 };

const noChanges = () => ({
  chunks: new Set<HeldChunk>(),
  /** By campaign, and then by block. */
  results: new Map<number, Map<number, Recorded>>(),
  moved: new Map<string, MovedRows>(),
  dead: [] as OwnedDeadToken[],
  tallies: new Map<number, Tally>(),
  halts: new Map<number, string>(),
  intents: [] as QueuedRow[],
});

/**
 * All that has happened to held rows since the last commit began. It is drained whole into one transaction, so a row's
 * result, its chunk's marks and its campaign's counts always agree in the store. Every row that becomes `intending` or
 * `done` does so here.
 */
export class CommitBuffer {
  #changes = noChanges();
  #sinceMs: number | undefined;
  #maxWaitMs = Number.POSITIVE_INFINITY;
  #jitter: number;
  /** Answers mostly come block by block, so this saves two lookups for each. */
  #lastGroup: Recorded | undefined;
  readonly #clock: Clock;
  readonly #random: () => number;

  constructor(clock: Clock, random: () => number) {
    this.#clock = clock;
    this.#random = random;
    this.#jitter = random();
  }

  /** The monotonic time of the oldest change, or `undefined` while it is empty. */
  get sinceMs(): number | undefined {
    return this.#sinceMs;
  }

  /** How long its oldest change may wait for a commit. There is no limit unless someone is waiting for one. */
  get maxWaitMs(): number {
    return this.#maxWaitMs;
  }

  /** From 0 to 1, drawn once for each commit, so that its retries share chunks. The gate spaces them out. */
  get jitter(): number {
    return this.#jitter;
  }

  hurry(withinMs = 0): void {
    this.#maxWaitMs = Math.min(this.#maxWaitMs, withinMs);
  }

  /** Has the next commit write this chunk. */
  touch(chunk: HeldChunk): void {
    this.#sinceMs ??= this.#clock.monotonic();
    this.#changes.chunks.add(chunk);
    if (chunk.released) this.hurry();
  }

  /** The row may be sent on this route once the next commit is in the store. */
  intend(queued: QueuedRow, route: number): void {
    queued.moveTo('intending', route);
    this.#changes.intents.push(queued);
    this.touch(queued.chunk);
  }

  /** Gives the row its outcome. */
  settle(queued: QueuedRow, report: FinalReport): void {
    const { campaign } = queued;
    this.#finish(queued);
    this.#record(queued, report);
    const tally = this.#changes.tallies.get(campaign.id) ?? {};
    this.#changes.tallies.set(campaign.id, tally);
    addOne(tally, report.outcome);
    if (report.outcome === 'skipped') addOne(tally, report.reason);
    if (queued.row.maybeSent) addOne(tally, 'maybeSent');
    if (campaign.isSingles) this.hurry(queued.chunk.queue.size < longQueue.rows ? 0 : longQueue.resultWaitMs);
  }

  /** Moves the row to a new chunk, which is due later or, with `route`, must be sent by other workers. */
  move(queued: QueuedRow, dueAtMs: number, route = ''): void {
    const { row, campaign } = queued;
    const dueAt = Math.ceil(dueAtMs / dueGrainMs) * dueGrainMs;
    const retry = row.failure !== undefined || row.maybeSent === true;
    this.#finish(queued);
    // A record lets a single send be found while it waits, and keeps a row's attempts if it is then cancelled.
    if (campaign.isSingles) this.#record(queued, { outcome: 'pending', dueAtMs: dueAt, ...row.failure });
    else if (retry || queued.attempts > 0) this.#record(queued, { outcome: 'pending', ...row.failure });

    const { lane, fanout } = queued.chunk.queue;
    const queue = queueOf({ lane, fanout, retry });
    const key = `${campaign.id} ${queue} ${route} ${dueAt}`;
    const group = this.#changes.moved.get(key) ?? { campaign: campaign.id, queue, route, dueAt, rows: [], endsMs: [] };
    this.#changes.moved.set(key, group);
    const { block, slot } = queued.address;
    group.rows.push({ ...row, home: block, slot, deadline: queued.deadlineMs });
    group.endsMs.push(queued.endMs);
  }

  noteDead(dead: OwnedDeadToken): void {
    this.#changes.dead.push(dead);
  }

  /** Whether it holds a halt of this campaign. */
  halts(campaign: number): boolean {
    return this.#changes.halts.has(campaign);
  }

  haltCampaign(campaign: number, cause: string): void {
    this.#changes.halts.set(campaign, cause);
    this.#sinceMs ??= this.#clock.monotonic();
    this.hurry();
  }

  /** Empties the buffer. Marks are copied now, so that they agree with the results beside them. */
  drain(): Drained {
    const { chunks, results, moved, ...rest } = this.#changes;
    const drained: Drained = {
      ...rest,
      finished: [...chunks].filter(({ finished }) => finished),
      checkpoints: [...chunks].filter(({ finished }) => !finished).map((chunk) => chunk.checkpoint()),
      moved: [...moved.values()].flatMap(intoChunks),
      results: [...results.values()].flatMap((byBlock) => [...byBlock.values()]),
    };
    for (const chunk of chunks) if (chunk.finished || chunk.released) chunk.queue.drop(chunk);
    this.clear();
    return drained;
  }

  clear(): void {
    this.#changes = noChanges();
    this.#sinceMs = undefined;
    this.#lastGroup = undefined;
    this.#maxWaitMs = Number.POSITIVE_INFINITY;
    this.#jitter = this.#random();
  }

  #finish(queued: QueuedRow): void {
    queued.moveTo('done');
    this.touch(queued.chunk);
  }

  #record(queued: QueuedRow, report: Report): void {
    const { row } = queued;
    const group = this.#groupOf(queued.campaign.id, row.home ?? queued.chunk.block);
    group.rows.push(row);
    group.results.push({
      slot: row.slot ?? queued.index,
      attempts: queued.attempts,
      maybeSent: row.maybeSent,
      sentAt: row.sentAt,
      version: row.version,
      ...report,
    });
  }

  #groupOf(campaign: number, block: number): Recorded {
    if (this.#lastGroup?.block === block && this.#lastGroup.campaign === campaign) return this.#lastGroup;
    const byBlock = this.#changes.results.get(campaign) ?? new Map<number, Recorded>();
    this.#changes.results.set(campaign, byBlock);
    const group = byBlock.get(block) ?? { campaign, block, results: [], rows: [] };
    byBlock.set(block, group);
    this.#lastGroup = group;
    return group;
  }
}

/** A tally leaves out what it has none of. */
function addOne(tally: Tally, name: keyof Tally): void {
  const count = tally[name];
  tally[name] = count === undefined ? 1 : count + 1;
}

function intoChunks({ rows: all, endsMs, ...chunk }: MovedRows): NewChunk[] {
  return [...intoBlocks(all)].map((rows) => ({ ...chunk, rows, deadline: Math.min(...endsMs.splice(0, rows.length)) }));
}
