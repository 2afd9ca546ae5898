import type { Clock } from '../clock.js';
import type { NewChunk } from '../store/chunks.js';
import type { Commit } from '../store/commit.js';
import type { DeadToken } from '../store/dead.js';
import type { Tally } from '../store/progress.js';
import { intoBlocks, mark, queueOf, type Result, type Row } from '../store/rows.js';
import type { HeldChunk, QueuedRow } from './local-queue.js';
import type { Recorded } from './options.js';

export type Fate = Omit<Result, 'slot' | 'attempts' | 'maybeSent'>;

/** A commit, and what follows in memory once it is in the store. */
export interface Page extends Omit<Commit, 'worker' | 'sequence'> {
  results: Recorded[];
  intents: QueuedRow[];
}

/** Due times are rounded up to this, so that rows which fail together wait in one chunk. */
const dueGrainMs = 500;

/** All that has happened to held rows since the last commit began. */
export class CommitBuffer {
  /** When the oldest of it happened. */
  sinceMs: number | undefined;
  /** Someone is waiting for it. */
  hurried = false;
  /** From 0 to 1, drawn once a commit for the same reason as `dueGrainMs`. The gate spaces out the rest. */
  jitter: number;
  #touched = new Set<HeldChunk>();
  #results = new Map<number, Map<number, Recorded>>();
  #lastGroup: Recorded | undefined;
  #moved = new Map<string, Omit<NewChunk, 'deadline'> & { deadlines: Map<Row, number> }>();
  #dead: DeadToken[] = [];
  #tallies = new Map<number, Tally>();
  #halts = new Map<number, string>();
  #intents: QueuedRow[] = [];
  readonly #clock: Clock;
  readonly #random: () => number;

  constructor(clock: Clock, random: () => number) {
    this.#clock = clock;
    this.#random = random;
    this.jitter = random();
  }

  touch(chunk: HeldChunk): void {
    this.sinceMs ??= this.#clock.monotonic();
    this.#touched.add(chunk);
  }

  /** The row may go once this is committed. */
  intend(entry: QueuedRow): void {
    entry.chunk.marks[entry.index] = mark.intended + entry.path;
    entry.chunk.flow.clearing++;
    this.#intents.push(entry);
    this.touch(entry.chunk);
  }

  settle(entry: QueuedRow, fate: Fate & { outcome: Exclude<Fate['outcome'], 'pending'> }): void {
    const { job } = entry.chunk.flow;
    this.#record(entry, fate);
    this.#finish(entry);
    const tally = this.#tallies.get(job.id) ?? {};
    this.#tallies.set(job.id, tally);
    tally[fate.outcome] = (tally[fate.outcome] ?? 0) + 1;
    if (entry.row.maybeSent) tally.maybeSent = (tally.maybeSent ?? 0) + 1;
    if (!job.spec) this.hurried = true;
  }

  /** Moves the row to a chunk that is due later, or that other workers must send. */
  move(entry: QueuedRow, dueAtMs: number, route = ''): void {
    const { row, chunk } = entry;
    const { job, lane, fanout } = chunk.flow;
    const dueAt = Math.ceil(dueAtMs / dueGrainMs) * dueGrainMs;
    const retry = row.failure !== undefined || row.maybeSent === true;
    // So that its attempts are not forgotten if it is cancelled, and so that a single send can be found while it waits.
    if (!job.spec) this.#record(entry, { outcome: 'pending', dueAtMs: dueAt, ...row.failure });
    else if (retry) this.#record(entry, { outcome: 'pending', ...row.failure });
    const { block, slot } = entry.address;
    const moved = { ...row, home: block, slot, deadline: entry.deadline };
    const queue = queueOf({ lane, fanout, retry });
    const key = `${job.id} ${queue} ${route} ${dueAt}`;
    const group = this.#moved.get(key) ?? {
      campaign: job.id,
      queue,
      route,
      dueAt,
      rows: [] as Row[],
      deadlines: new Map<Row, number>(),
    };
    this.#moved.set(key, group);
    group.rows.push(moved);
    group.deadlines.set(moved, entry.endMs);
    this.#finish(entry);
  }

  noteDead(dead: DeadToken): void {
    this.#dead.push(dead);
  }

  /** Whether it holds a halt of this campaign. */
  halts(campaign: number): boolean {
    return this.#halts.has(campaign);
  }

  haltCampaign(campaign: number, cause: string): void {
    this.#halts.set(campaign, cause);
    this.sinceMs ??= this.#clock.monotonic();
    this.hurried = true;
  }

  #finish({ chunk, index }: QueuedRow): void {
    chunk.marks[index] = mark.done;
    chunk.remaining--;
    this.touch(chunk);
  }

  #record(entry: QueuedRow, fate: Fate): void {
    const { row, chunk } = entry;
    const [campaign, block] = [chunk.flow.job.id, row.home ?? chunk.block];
    let group = this.#lastGroup;
    if (group?.block !== block || group.campaign !== campaign) {
      const byBlock = this.#results.get(campaign) ?? new Map<number, Recorded>();
      group = byBlock.get(block) ?? { campaign, block, results: [], rows: [] };
      this.#results.set(campaign, byBlock.set(block, group));
      this.#lastGroup = group;
    }
    group.rows.push(row);
    group.results.push({
      slot: row.slot ?? entry.index,
      attempts: row.attempts ?? 0,
      maybeSent: row.maybeSent,
      ...fate,
    });
  }

  /** Empties the journal into a page. Marks are copied now, so that they agree with the results beside them. */
  drain(): Page {
    const page: Page = {
      checkpoints: [],
      finished: [],
      moved: [...this.#moved.values()].flatMap(({ deadlines, rows: all, ...chunk }) =>
        [...intoBlocks(all)].map((rows) => ({
          ...chunk,
          rows,
          deadline: Math.min(...rows.map((row) => deadlines.get(row) ?? 0)),
        })),
      ),
      results: [...this.#results.values()].flatMap((byBlock) => [...byBlock.values()]),
      dead: this.#dead,
      tallies: this.#tallies,
      halts: this.#halts,
      intents: this.#intents,
    };
    for (const chunk of this.#touched) {
      const { id, remaining } = chunk;
      const released = chunk.releasing && chunk.out === 0;
      if (remaining === 0 || released) chunk.flow.chunks.delete(chunk);
      if (remaining === 0) page.finished.push(chunk);
      else {
        const left = chunk.releasing ? chunk.entries.filter(({ done }) => !done) : [];
        for (const { row, index, out } of left) if (!out && !row.maybeSent) chunk.marks[index] = mark.waiting;
        const release = released ? { deadline: Math.min(...left.map(({ endMs }) => endMs)) } : undefined;
        page.checkpoints.push({ id, remaining, marks: chunk.marks.toString('latin1'), release });
      }
    }
    this.#touched.clear();
    this.#results.clear();
    this.#moved.clear();
    [this.#dead, this.#tallies, this.#halts, this.#intents] = [[], new Map(), new Map(), []];
    [this.sinceMs, this.#lastGroup, this.hurried, this.jitter] = [undefined, undefined, false, this.#random()];
    return page;
  }
}
