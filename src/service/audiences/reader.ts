// The costly part of loading an audience: parse, filter, check the message against each row, and pack blocks. It takes
// and returns plain data and reaches the store only through its host, so it runs alike in any thread.

import { listNames } from '../../audience/columns/names.js';
import type { FileColumns, ReadOptions } from '../../audience/index.js';
import { type SaveOptions, saveOptions } from '../../contract/campaign-options.js';
import { readOptions } from '../../contract/declare.js';
import type { CampaignRequest, Preview } from '../../contract/drafts.js';
import { areUnsure, type UserIds } from '../../contract/user-ids.js';
import { localeField } from '../../message/template.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import type { PackedBlock } from '../../store/audiences/blocks.js';
import { isKnownDead, type Row } from '../../store/audiences/rows.js';
import { type CheckedRequest, checkRequest } from '../campaigns/request.js';
import { BlockBuilder } from './block-builder.js';
import { mergeColumns, namedColumns, zoneField } from './columns.js';
import { Exclusions } from './exclusions.js';
import { RecipientFilter } from './recipient-filter.js';
import { openRecipients, type Pull, type SourceSpec } from './recipients.js';
import { AudienceTally } from './tally.js';

export interface ReadTask {
  source: SourceSpec;
  /** A campaign keeps the values that its message uses, and a saved audience keeps them all. */
  purpose: { campaign: CampaignRequest; nowMs: number } | { save: SaveOptions };
  /** False when the rows are only counted. */
  packsBlocks: boolean;
  skipsDead: boolean;
}

/** What the reader asks of the service. */
export interface ReaderHost {
  pull: Pull;
  /** Which of these targets are known to be dead. */
  knownDead(targets: string[]): Promise<Set<string>>;
  /** Stores these blocks, if there are any, and gives timers and signals a turn. Throws if the reading must stop. */
  write(blocks: PackedBlock[]): Promise<void>;
}

export interface ReadResult {
  summary: AudienceSummary;
  preview: Preview;
  /** Rows whose recipients have opted out, as things stand. `summary` counts them as sendable. */
  suppressed?: { count: number; at: string[] };
  /** Whether devices show the message by themselves. */
  displayed: boolean;
  /** Likely slips that do not stop it from being sent. */
  warnings: string[];
}

/** The longest that the reader works on rows before its host gets a turn. */
const maxTurnMs = 20;
/** Reading the clock costs a few percent of a plain row's time, so such rows are timed in runs. */
const plainRowsPerClockCheck = 256;
const maxMessageWarnings = 10;

export function campaignReadOptions(request: CheckedRequest): ReadOptions {
  const { template, where } = request;
  return {
    column: request.column,
    idColumn: request.idColumn,
    encoding: request.encoding,
    expectRows: request.expectRows,
    keep: [...new Set([...(template?.columns ?? []), ...namedColumns(request)])],
    // A message with its own target has no columns to filter by.
    require: request.to && where?.columns,
    roles: request.to && {
      locale: template?.localised ? (request.localeColumn ?? true) : undefined,
      // Any campaign keeps its rows' zones, since a resend may go by local time.
      zone: request.zoneColumn ?? true,
      priority: request.priorityColumn,
    },
    spare: request.zones ? [] : [zoneField],
    messages: !template,
  };
}

function savedReadOptions(given: SaveOptions): ReadOptions {
  const {
    localeColumn,
    zoneColumn,
    force: _,
    ...options
  } = readOptions('an option of an audience', saveOptions, given);
  return { ...options, keep: 'all', roles: { locale: localeColumn, zone: zoneColumn } };
}

/** The columns that the audience has, if none of its files has this one, which is then likely misspelt. */
function columnsInPlaceOf(name: string, files: FileColumns[] = []): string[] | undefined {
  const isAbsent = files.length > 0 && files.every(({ all, absent }) => all.length === 0 || absent.includes(name));
  return isAbsent ? [...new Set(files.flatMap(({ all }) => all))] : undefined;
}

/** Starts work whose result is awaited later. Until then its failure is not an unhandled one. */
function inBackground<T>(work: Promise<T>): Promise<T> {
  work.catch(() => {});
  return work;
}

export async function readRecipients(task: ReadTask, host: ReaderHost): Promise<ReadResult> {
  const { purpose } = task;
  const warnings: string[] = [];
  const request = 'campaign' in purpose ? await checkRequest(purpose.campaign, purpose.nowMs) : undefined;
  const options = 'save' in purpose ? savedReadOptions(purpose.save) : campaignReadOptions(request as CheckedRequest);
  const messageWarnings = new Set<string>();
  options.onWarning = (warning) => {
    if (messageWarnings.size < maxMessageWarnings) messageWarnings.add(warning);
  };
  const excluded = request?.exclude?.length ? await Exclusions.read(request) : undefined;
  const audience = openRecipients(task.source, host.pull, options);
  const { files, columns, batches } = audience;
  const filter = new RecipientFilter(files, request, excluded);
  const tally = new AudienceTally(filter, { isSaved: !request, template: request?.template });
  const blocks = new BlockBuilder();
  const rowsPerClockCheck = request?.template?.personalised ? 1 : plainRowsPerClockCheck;

  // One write is under way while the next rows are read.
  let writing = Promise.resolve();
  let turnEndsAtMs = performance.now() + maxTurnMs;
  async function handOver(packed: PackedBlock[]): Promise<void> {
    await writing;
    writing = inBackground(host.write(packed));
    turnEndsAtMs = performance.now() + maxTurnMs;
  }

  for await (const rows of batches as AsyncIterable<Row[]>) {
    const findingDead = task.skipsDead ? inBackground(host.knownDead(rows.map(({ target }) => target))) : undefined;
    const lanes: (number | undefined)[] = [];
    for (const row of rows) {
      const mayBeLate = lanes.length % rowsPerClockCheck === 0;
      if (mayBeLate && performance.now() > turnEndsAtMs) await handOver([]);
      lanes.push(filter.apply(row));
    }
    const dead = await findingDead;
    for (const [index, row] of rows.entries()) {
      if (!row.skip && dead && isKnownDead(dead, row)) row.skip = 'known-dead';
      const cohort = tally.add(row, lanes[index]);
      if (task.packsBlocks) blocks.add(cohort, row);
    }
    if (blocks.hasEnough) await handOver(blocks.takePacked());
  }
  blocks.closeAll();
  await handOver(blocks.takePacked());
  await writing;

  const counts = tally.finish();
  const hasOnlyTopics = counts.cohorts.length > 0 && counts.cohorts.every(({ fanout }) => fanout);
  const userIds: UserIds = hasOnlyTopics && areUnsure(audience.userIds()) ? { kind: 'none' } : audience.userIds();
  const summary = { files, userIds, columns: columns && mergeColumns(columns), ...counts, ...filter.finish() };
  warnings.push(...(excluded?.check(summary.columns, userIds) ?? []), ...(filter.zones?.warnings ?? []));
  for (const name of summary.cohorts.length > 0 ? filter.unseen : []) {
    const value = name === localeField ? 'a locale' : `a value for "${name}"`;
    const others = columnsInPlaceOf(name, columns);
    const holder = task.source.kind === 'stored' ? `${task.source.label} has these columns:` : 'The columns are';
    warnings.push(
      `No row has ${value}, so all get the default text.${others ? ` ${holder} ${listNames(others)}.` : ''}`,
    );
  }
  for (const [name, missing] of Object.entries(filter.preview.missing)) {
    const others = columnsInPlaceOf(name, columns);
    if (others) missing.columns = others;
  }
  warnings.push(...(request?.template?.warnings ?? messageWarnings));
  return { summary, preview: filter.preview, displayed: filter.displayed, warnings };
}
