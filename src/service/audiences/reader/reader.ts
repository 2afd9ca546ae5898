// The costly part of loading an audience: parse, filter, check the message against each row, and pack blocks. It takes
// and returns plain data and reaches the store only through its host, so it runs alike in any thread.

import { listNames } from '../../../audience/columns/names.js';
import type { Audience, FileColumns } from '../../../audience/index.js';
import type { SaveOptions } from '../../../contract/campaign-options.js';
import type { CampaignRequest, Preview } from '../../../contract/drafts.js';
import { areUnsure, type UserIds } from '../../../contract/user-ids.js';
import type { Batch } from '../../../message/batch.js';
import { localeField } from '../../../message/templates/template.js';
import type { AudienceSummary } from '../../../store/audiences/audiences.js';
import { hashBatch } from '../../../store/people/row-digests.js';
import { allSlots } from '../../../store/rows/pack.js';
import type { Row } from '../../../store/rows/row.js';
import { type CheckedRequest, checkRequest } from '../../campaigns/request.js';
import type { SampledPeople } from '../../people/caps/sample.js';
import { lackingColumns, mergeColumns } from '../columns.js';
import { Exclusions } from '../rows/exclusions.js';
import { Intake } from '../rows/intake.js';
import { inBackground, type ReaderHost } from './host.js';
import { campaignReadOptions, savedReadOptions } from './read-options.js';
import { openRecipients, type SourceSpec } from './recipients.js';
import type { SavedFields } from './saved-fields.js';
import { repeatedDevices, type SavedBlock, Selection } from './selection.js';

export interface ReadTask {
  source: SourceSpec;
  /** For a saved audience whose rows can be selected where they are, in place of being pulled. */
  selection?: { blocks: SavedBlock[]; fields: SavedFields };
  /** A campaign keeps the values that its message uses, and a saved audience keeps them all. */
  purpose: { campaign: CampaignRequest; nowMs: number } | { save: SaveOptions };
  /** A guess, which only saves time. */
  expectedRows: number;
  /** False when the rows are only counted. */
  packsBlocks: boolean;
  /** Whether the host has anything against anyone. */
  screens: boolean;
}

export interface ReadResult {
  summary: AudienceSummary;
  preview: Preview;
  /** By reason, the rows that will be skipped at send time, as things stand. `summary` counts them as sendable. */
  skippedLater: Record<string, { count: number; at: string[] }>;
  /** Some of those who will be sent to, if a frequency cap could cover them. */
  people?: SampledPeople;
  /** Likely slips that do not stop it from being sent. */
  warnings: string[];
}

export interface ReaderResult extends ReadResult {
  /** The digests of devices that were counted and stored to be sent, and that a later row excluded. */
  excludedLate: Int32Array;
}

const maxMessageWarnings = 10;

/** The columns that the audience has, if none of its files has this one, which is then likely misspelt. */
function columnsInPlaceOf(name: string, files: FileColumns[] = []): string[] | undefined {
  const isAbsent = files.length > 0 && files.every(({ all, absent }) => all.length === 0 || absent.includes(name));
  return isAbsent ? [...new Set(files.flatMap(({ all }) => all))] : undefined;
}

async function takeBatches({ batches }: Audience, intake: Intake, task: ReadTask, host: ReaderHost): Promise<void> {
  async function take(
    rows: Batch<Row>,
    digests: Int32Array,
    screening?: Promise<Uint8Array | undefined>,
  ): Promise<void> {
    const cohorts = await intake.sift(rows, { digests, flags: await screening });
    intake.blocks?.add(rows, allSlots(rows.size), cohorts, digests);
    await intake.writeIfDue();
  }
  // The host screens one batch while the next is parsed.
  let waiting: Parameters<typeof take> | undefined;
  for await (const rows of batches) {
    const digests = hashBatch(rows);
    if (waiting) await take(...waiting);
    if (task.screens) waiting = [rows, digests, inBackground(host.screen(digests))];
    else await take(rows, digests);
  }
  if (waiting) await take(...waiting);
}

/** What the columns said, unless the rows say otherwise: topics are nobody's, and a blank column names nobody. */
function userIdsOf(audience: Audience, hasUserIds: boolean, { cohorts }: Pick<AudienceSummary, 'cohorts'>): UserIds {
  const found = audience.userIds();
  if (cohorts.length === 0) return found;
  const isBlank = found.kind === 'column' && !hasUserIds;
  const userIds: UserIds = isBlank ? { kind: 'absent', file: audience.files[0] ?? '' } : found;
  return areUnsure(userIds) && cohorts.every(({ fanout }) => fanout) ? { kind: 'none' } : userIds;
}

/** Of the message's values that no row has. */
function warningsOfUnseen(names: Iterable<string>, { columns }: Audience, source: SourceSpec): string[] {
  return Array.from(names, (name) => {
    const value = name === localeField ? 'a locale' : `a value for "${name}"`;
    const others = columnsInPlaceOf(name, columns);
    const holder = source.kind === 'stored' ? `${source.label} has these columns:` : 'The columns are';
    return `No row has ${value}, so all get the default text.${others ? ` ${holder} ${listNames(others)}.` : ''}`;
  });
}

export async function readRecipients(task: ReadTask, host: ReaderHost, sharesThread = false): Promise<ReaderResult> {
  const { purpose, selection, expectedRows, packsBlocks } = task;
  const request = 'campaign' in purpose ? await checkRequest(purpose.campaign, purpose.nowMs) : undefined;
  const options = 'save' in purpose ? savedReadOptions(purpose.save) : campaignReadOptions(request as CheckedRequest);
  const messageWarnings = new Set<string>();
  options.onWarning = (warning) => {
    if (messageWarnings.size < maxMessageWarnings) messageWarnings.add(warning);
  };
  const exclusions = request && (await Exclusions.read(request, host));
  const audience = openRecipients(task.source, host.pull, options);
  const { files, columns } = audience;
  const repeated = selection && (await repeatedDevices(host.readBlocks, selection.blocks));
  const intake = new Intake(host, { files, request, exclusions, repeated, expectedRows, packsBlocks, sharesThread });
  if (selection && request) await new Selection(host, intake, request, selection.fields).run(selection.blocks);
  else await takeBatches(audience, intake, task, host);
  await intake.finish();

  const { tally, filter, devices } = intake;
  const { preview, unseen } = filter.preview;
  const counts = tally.finish();
  const userIds = userIdsOf(audience, tally.hasUserIds || task.source.kind === 'stored', counts);
  const lacking = tally.filledByFile && lackingColumns(audience, tally.filledByFile);
  const summary = { files, userIds, columns: columns && mergeColumns(columns), lacking, ...counts };
  for (const [name, missing] of Object.entries(preview.missing)) {
    const others = columnsInPlaceOf(name, columns);
    if (others) missing.columns = others;
  }
  const warnings = [
    ...(exclusions?.check(summary.columns, userIds) ?? []),
    ...(filter.zones?.warnings ?? []),
    ...warningsOfUnseen(summary.cohorts.length > 0 ? unseen : [], audience, task.source),
    ...(request?.template?.warnings ?? messageWarnings),
  ];
  const skippedLater = { suppressed: { count: devices.optedOutCount, at: filter.optedOutAt } };
  const people = intake.people?.finish();
  return { summary, preview, skippedLater, people, warnings, excludedLate: Int32Array.from(devices.excludedLate) };
}
