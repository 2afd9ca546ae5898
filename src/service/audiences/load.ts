// Reads an audience whole: recipients in, blocks in the store and a summary out.
import type { Audience } from '../../audience/index.js';
import { payloadBytes } from '../../message/encode.js';
import type { Fields } from '../../message/recipient.js';
import { localeField } from '../../message/template.js';
import {
  type AudienceSummary,
  addBlocks,
  beginAudience,
  dropAudience,
  findAudience,
  skippedCohort,
} from '../../store/audiences.js';
import { breathe } from '../../store/database.js';
import { knownDead } from '../../store/dead.js';
import { readBlocks } from '../../store/results.js';
import { blockSize, intoBlocks, isFanout, type Row } from '../../store/rows.js';
import { type Context, checkStoreSize, closedError } from '../context.js';
import type { CheckedRequest } from '../request.js';
import { Exclusions } from './exclusions.js';
import { maxCountedColumns, type Preview, RecipientFilter } from './recipient-filter.js';
import { openSource, sameAsTarget } from './sources.js';

export interface LoadedAudience {
  /** Absent when the rows were only counted. */
  audience: number | undefined;
  /** The audience is a saved one, used as it stands. */
  borrowed: boolean;
  summary: AudienceSummary;
  preview: Preview;
  /** When its rows were checked against the dead tokens. */
  screenedAtMs: number;
  /** Likely slips that do not stop it from being sent. */
  warnings: string[];
}

/** One transaction writes about this many blocks, which other writers wait for. */
const blocksPerWrite = 16;
/** With hundreds of zones, part-filled blocks are written out before they add up to more than this. */
const maxWaitingRows = 50_000;
const writesPerSizeCheck = 50;

export async function loadCampaignAudience(
  context: Context,
  order: CheckedRequest,
  keep: boolean,
  reading?: string,
): Promise<LoadedAudience> {
  // A plan is in no hurry, and only reading the rows shows which have died since they were saved.
  const borrowed = keep && (await borrow(context, order));
  if (borrowed) return borrowed;
  const warnings: string[] = [];
  const excluded = order.exclude?.length ? await Exclusions.read(order.exclude, warnings) : undefined;
  const source = await openSource(context.scope, order, warnings);
  const recipientFilter = new RecipientFilter(source.files, order, excluded);
  const loaded = await loadAudience(context, source, recipientFilter, { keep, forSaving: false, reading });
  if (excluded && !loaded.summary.skipped.excluded) warnings.push('The exclusions match nobody in this audience.');
  for (const name of loaded.summary.cohorts.length > 0 ? recipientFilter.unseen : []) {
    warnings.push(
      `No row has ${name === localeField ? 'a locale' : `a value for "${name}"`}, so all get the default text.`,
    );
  }
  return { ...loaded, warnings };
}

export async function loadAudience(
  context: Context,
  source: Audience,
  recipientFilter: RecipientFilter,
  { keep, forSaving, reading = '' }: { keep: boolean; forSaving: boolean; reading?: string },
): Promise<LoadedAudience> {
  const { scope } = context;
  const screenedAtMs = scope.db.now();
  const summary: AudienceSummary = {
    files: source.files,
    total: 0,
    skipped: {},
    skippedAt: {},
    cohorts: [],
    fingerprint: '',
    valueSums: {},
  };
  const filled = new Map<string, number>();
  const cohortNumbers = new Map<string, number>();
  const waiting = new Map<number, Row[]>();
  let [waitingRows, writes] = [0, 0];

  function cohortOf(row: Row, lane: number | undefined): number {
    if (row.skip) {
      summary.skipped[row.skip] = (summary.skipped[row.skip] ?? 0) + 1;
      const places = summary.skippedAt[row.skip] ?? [];
      if (places.length < 3) summary.skippedAt[row.skip] = [...places, recipientFilter.placeOf(row)];
      return skippedCohort;
    }
    const fanout = isFanout(row);
    const key = lane === undefined && !fanout ? (row.zone ?? '') : `${lane} ${fanout} ${row.zone}`;
    const number = cohortNumbers.get(key) ?? summary.cohorts.length;
    const cohort = summary.cohorts[number];
    if (cohort) cohort.count++;
    else {
      cohortNumbers.set(key, number);
      summary.cohorts.push({ count: 1, lane, fanout, zone: row.zone });
    }
    return number;
  }

  async function write(audience: number, all: boolean): Promise<void> {
    const blocks = [...waiting].flatMap(([cohort, rows]) => {
      const ready = rows.splice(0, all ? rows.length : rows.length - (rows.length % blockSize));
      waitingRows -= ready.length;
      return [...intoBlocks(ready)].map((block) => ({ cohort, rows: block }));
    });
    if (blocks.length === 0) return;
    if (writes++ % writesPerSizeCheck === 0) await checkStoreSize(context);
    await addBlocks(scope, audience, blocks);
  }

  const audience = keep ? await beginAudience(scope) : undefined;
  try {
    let sinceWrite = 0;
    for await (const rows of source.batches as AsyncIterable<Row[]>) {
      if (context.closed || context.abandoned.delete(reading)) throw closedError();
      const lanes = rows.map((row) => recipientFilter.sift(row));
      // A saved audience is checked when it is sent to, since dead tokens come and go.
      const dead = await knownDead(scope.db.sql, scope, forSaving ? [] : rows.map(({ target }) => target));
      rows.forEach((row, index) => {
        if (dead.size > 0 && dead.has(row.target)) row.skip ??= 'known-dead';
        if (forSaving) countFilled(row, filled);
        const cohort = cohortOf(row, lanes[index]);
        if (keep) waiting.get(cohort)?.push(row) ?? waiting.set(cohort, [row]);
      });
      summary.total += rows.length;
      waitingRows += rows.length;
      sinceWrite += rows[0]?.message === undefined ? rows.length : rows.length * 8;
      if (audience !== undefined && sinceWrite >= blocksPerWrite * blockSize) {
        sinceWrite = 0;
        await write(audience, waitingRows > maxWaitingRows);
      }
      await breathe();
    }
    if (audience !== undefined) await write(audience, true);
  } catch (error) {
    // If the store itself is what failed, retention removes the rows later.
    if (audience !== undefined) await dropAudience(scope, audience).catch(() => {});
    throw error;
  }
  Object.assign(summary, recipientFilter.finish());
  if (forSaving) summary.filled = Object.fromEntries(filled);
  return { audience, borrowed: false, summary, preview: recipientFilter.preview, screenedAtMs, warnings: [] };
}

function countFilled({ fields, target, skip }: Row, filled: Map<string, number>): void {
  for (const name in fields) {
    if (fields[name] === target) fields[name] = sameAsTarget;
    else if (!skip && (filled.has(name) || filled.size < maxCountedColumns))
      filled.set(name, (filled.get(name) ?? 0) + 1);
  }
}

/** A saved audience as it stands, which costs no time, if its summary alone shows that every row can be sent. */
async function borrow({ scope }: Context, order: CheckedRequest): Promise<LoadedAudience | undefined> {
  const { to, template } = order;
  const reshaped =
    order.where?.columns.length || order.exclude?.length || order.zones || order.priorityColumn || order.localeColumn;
  if (!to || !('saved' in to) || !template || reshaped) return undefined;
  const { id, summary } = await findAudience(scope, to.saved);
  const { filled = {} } = summary;
  const sendable = summary.cohorts.reduce((sum, { count }) => sum + count, 0);

  let first: Row | undefined;
  for await (const page of readBlocks(scope, id)) {
    first = page.flatMap(({ rows }) => rows).find(({ skip }) => !skip);
    if (first) break;
  }
  const always: Fields = Object.fromEntries(
    Object.entries(first?.fields ?? {}).filter(([name]) => filled[name] === sendable),
  );
  const flat = template.columns.every(
    (name) => Object.hasOwn(filled, name) && typeof first?.fields?.[name] !== 'object',
  );
  if (!first || !flat || (template.localised && !filled[localeField]) || template.missing(always) !== undefined)
    return undefined;
  const sample = template.render(first.fields);
  const largest = { bytes: payloadBytes(sample), at: `${summary.files[first.file]}:${first.row}` };
  return {
    audience: id,
    borrowed: true,
    summary,
    preview: { sample, largest, missing: {} },
    screenedAtMs: 0,
    warnings: [],
  };
}
