import type { Batch, Cells } from '../../../message/batch.js';
import { localeField, type Template } from '../../../message/templates/template.js';
import type { AudienceSummary, CohortSummary } from '../../../store/audiences/audiences.js';
import { cohortOfSkipped } from '../../../store/audiences/blocks.js';
import { isFanout, type Row } from '../../../store/rows/row.js';
import { maxCountedColumns } from '../columns.js';
import type { RecipientFilter } from './recipient-filter.js';

const maxPlacesPerReason = 3;
/** CLDR has about a thousand locales. Beyond this many spellings, the column holds something else as well. */
const maxLocaleSpellings = 2000;
const maxLocaleChars = 64;

/** Counts an audience's rows, and sorts them into cohorts: the rows that start together in one queue. */
export class AudienceTally {
  hasUserIds = false;
  /** For each file that has rows, how many have a value in each column. Only a saved audience counts them. */
  readonly filledByFile: Map<number, Map<string, number>> | undefined;
  #total = 0;
  readonly #skipped: Record<string, number> = {};
  readonly #skippedAt: Record<string, string[]> = {};
  readonly #cohorts = new Map<string, { number: number; summary: CohortSummary }>();
  /** By the locale as the rows spell it. Absent if the message has no locales. */
  #locales: Map<string, number> | undefined;
  readonly #filter: RecipientFilter;
  readonly #template: Template | undefined;

  constructor(filter: RecipientFilter, { isSaved, template }: { isSaved: boolean; template: Template | undefined }) {
    this.#filter = filter;
    this.#template = template;
    this.filledByFile = isSaved ? new Map() : undefined;
    this.#locales = isSaved || template?.localised ? new Map() : undefined;
  }

  /** Takes a batch that has been filtered, with the lanes that its rows ask for. Returns each row's cohort. */
  add(batch: Batch<Row>, lanes: Cells<number>): number[] {
    const { kind, skip, zone, userId } = batch.columns;
    const locales = batch.values.get(localeField);
    this.#total += batch.size;
    this.hasUserIds ||= userId?.some((id) => id !== undefined) ?? false;
    if (this.filledByFile) countColumns(batch, this.filledByFile);
    const cohorts: number[] = [];
    for (let slot = 0; slot < batch.size; slot++) {
      const reason = skip?.[slot];
      if (reason) this.#addSkipped(batch, slot, reason);
      else if (this.#locales) this.#countLocale(locales?.[slot], this.#locales);
      cohorts.push(
        reason ? cohortOfSkipped(reason) : this.#join(lanes[slot], isFanout({ kind: kind?.[slot] }), zone?.[slot]),
      );
    }
    return cohorts;
  }

  /** Counts one more row in its cohort, and returns that one's number. */
  #join(lane: number | undefined, fanout: boolean, zone: string | undefined): number {
    const key = lane === undefined && !fanout ? (zone ?? '') : `${lane} ${fanout} ${zone}`;
    let cohort = this.#cohorts.get(key);
    if (!cohort) {
      cohort = { number: this.#cohorts.size, summary: { count: 0, lane, fanout, zone } };
      this.#cohorts.set(key, cohort);
    }
    cohort.summary.count++;
    return cohort.number;
  }

  /** Counts skipped rows that were never read whole. */
  addUnseen(reason: string, count: number): void {
    this.#total += count;
    if (count > 0) this.#skipped[reason] = (this.#skipped[reason] ?? 0) + count;
  }

  /**
   * Excludes rows that were counted as sendable, when none is stored. It is no longer known which cohorts they were in,
   * so they are taken from the largest that are as timely, where a mistake matters least.
   */
  excludeCounted(counts: { missed: number; inTime: number }): void {
    const left = { ...counts };
    const largestFirst = [...this.#cohorts].sort(([, a], [, b]) => b.summary.count - a.summary.count);
    for (const [key, { summary }] of largestFirst) {
      const kind = this.#filter.zones?.hasMissed(summary.zone) ? 'missed' : 'inTime';
      const rows = Math.min(left[kind], summary.count);
      left[kind] -= rows;
      summary.count -= rows;
      if (rows > 0) this.#skipped.excluded = (this.#skipped.excluded ?? 0) + rows;
      if (summary.count === 0) this.#cohorts.delete(key);
    }
  }

  /** Whether it has all the places that it shows of rows that are skipped for this reason. */
  hasPlacesOf(reason: string): boolean {
    return this.#skippedAt[reason]?.length === maxPlacesPerReason;
  }

  finish(): Pick<AudienceSummary, 'total' | 'skipped' | 'skippedAt' | 'cohorts' | 'filled' | 'locales'> {
    return {
      total: this.#total,
      skipped: this.#skipped,
      skippedAt: this.#skippedAt,
      cohorts: Array.from(this.#cohorts.values(), ({ summary }) => summary),
      filled: this.filledByFile && Object.fromEntries(addUp(this.filledByFile.values())),
      locales: this.#locales && Array.from(this.#locales, ([locale, count]) => ({ locale, count })),
    };
  }

  #countLocale(cell: unknown, counts: Map<string, number>): void {
    let locale = typeof cell === 'string' ? cell.slice(0, maxLocaleChars) : '';
    if (counts.size >= maxLocaleSpellings && !counts.has(locale)) {
      // Further spellings count as the locale that they match, which a saved audience cannot know.
      if (!this.#template) this.#locales = undefined;
      locale = this.#template?.localeOf({ [localeField]: cell }) ?? '';
    }
    counts.set(locale, (counts.get(locale) ?? 0) + 1);
  }

  #addSkipped(batch: Batch, slot: number, reason: string): void {
    this.#skipped[reason] = (this.#skipped[reason] ?? 0) + 1;
    const places = this.#skippedAt[reason] ?? [];
    if (places.length < maxPlacesPerReason) this.#skippedAt[reason] = [...places, this.#filter.placeAt(batch, slot)];
  }
}

/** A batch that is being saved comes from one file. The column that the targets came from is not counted. */
function countColumns({ columns, values }: Batch, filledByFile: Map<number, Map<string, number>>): void {
  const { file: [file = 0] = [], skip, target } = columns;
  const filled = filledByFile.get(file) ?? new Map<string, number>();
  filledByFile.set(file, filled);
  for (const [name, cells] of values) {
    let rows = 0;
    for (let slot = 0; slot < cells.length; slot++)
      if (cells[slot] !== undefined && !skip?.[slot] && cells[slot] !== target?.[slot]) rows++;
    if (rows > 0) countColumn(filled, name, rows);
  }
}

function countColumn(filled: Map<string, number>, name: string, rows: number): void {
  if (filled.has(name) || filled.size < maxCountedColumns) filled.set(name, (filled.get(name) ?? 0) + rows);
}

function addUp(files: Iterable<Map<string, number>>): Map<string, number> {
  const total = new Map<string, number>();
  for (const filled of files) for (const [name, rows] of filled) countColumn(total, name, rows);
  return total;
}
