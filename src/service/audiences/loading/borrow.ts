// A saved audience that is sent to whole, as it stands. That costs no time for each row, unless the plan has dead tokens,
// opt-outs or capped people to count, and then only its digests are read.
import { payloadBytes } from '../../../message/encode/encode.js';
import type { Fields } from '../../../message/recipient.js';
import { localeField, type Template } from '../../../message/templates/template.js';
import type { SavedAudience } from '../../../store/audiences/audiences.js';
import {
  listBlocks,
  readAudienceDigests,
  readRows,
  readStoredBlocks,
  readWholeAudience,
} from '../../../store/audiences/read-blocks.js';
import { joinRowDigests, rowsIn } from '../../../store/people/row-digests.js';
import type { Row } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { PeopleSample } from '../../people/caps/sample.js';
import { isCapped } from '../../people/caps/standing.js';
import { mergeColumns, rereadColumns } from '../columns.js';
import { campaignReadOptions } from '../reader/read-options.js';
import type { ReadResult } from '../reader/reader.js';
import { repeatedDevices } from '../reader/selection.js';
import { Devices } from '../rows/devices.js';
import { sampleRowOf } from '../rows/preview.js';
import { maxPlacesSkippedLater } from '../rows/recipient-filter.js';
import { openScreen } from './screens.js';

const placeOf = ({ summary }: SavedAudience, { file, row }: Row) => `${summary.files[file]}:${row}`;

/** Only the rows can then show which message is the largest. */
export const variesByRow = (template: Template | undefined) => !template || template.personalised || template.localised;

async function firstSendableRow(scope: Scope, audience: number): Promise<Row | undefined> {
  for await (const blocks of readWholeAudience(scope, audience, 'sendable')) {
    const first = blocks.flatMap(({ rows }) => rows).find(({ erased }) => !erased);
    if (first) return first;
  }
  return undefined;
}

async function countSkippedLater(
  scope: Scope,
  saved: SavedAudience,
  category: string | undefined,
  people?: PeopleSample,
) {
  const { sql } = scope.db;
  const skipped = { 'known-dead': { count: 0, at: [] as string[] }, suppressed: { count: 0, at: [] as string[] } };
  const screen = await openScreen(scope, category);
  if (!screen && !people) return skipped;
  const skippedBlocks = await listBlocks(sql, [saved.id], 'skipped');
  const devices = new Devices({
    repeated: await repeatedDevices((ids, parts) => readStoredBlocks(sql, ids, parts), skippedBlocks),
  });
  for await (const page of readAudienceDigests(scope, saved.id, 'all')) {
    const flags = await screen?.(joinRowDigests(page.map(({ digests }) => digests)));
    let first = 0;
    for (const { id, cohort, digests } of page) {
      const rows = { digests, flags: flags?.subarray(first) };
      first += rowsIn(digests);
      for (let slot = 0; slot < rowsIn(digests); slot++) {
        devices.note(rows, slot);
        const kept = cohort < 0 ? 'duplicate' : devices.keep(rows, slot);
        if (kept === 'duplicate') continue;
        if (kept === 'kept' && !devices.countIfOptedOut(rows, slot)) {
          people?.add(digests, slot);
          continue;
        }
        const counted = kept === 'known-dead' ? skipped['known-dead'] : skipped.suppressed;
        counted.count++;
        if (counted.at.length >= maxPlacesSkippedLater) continue;
        const [block] = await readRows(sql, [id], { rows: true });
        if (block) counted.at.push(placeOf(saved, block.rows[slot] as Row));
      }
    }
  }
  devices.release();
  skipped.suppressed.count = devices.optedOutCount;
  return skipped;
}

/** Nothing unless the audience's summary alone shows that every row can be sent. */
export async function borrowSavedAudience(
  scope: Scope,
  saved: SavedAudience,
  request: CheckedRequest,
): Promise<ReadResult | undefined> {
  const { template, where, exclude, excludeCampaigns, zones, priorityColumn, localeColumn, idColumn } = request;
  const dropsRows = where?.columns.length || exclude?.length || excludeCampaigns?.length;
  const changesRows = zones || priorityColumn || localeColumn || idColumn;
  if (!template || dropsRows || changesRows || template.needsEveryRowChecked) return undefined;
  const first = await firstSendableRow(scope, saved.id);
  if (!first) return undefined;

  const { summary } = saved;
  const { filled = {} } = summary;
  const sendable = summary.cohorts.reduce((sum, { count }) => sum + count, 0);
  const inEveryRow: Fields = Object.fromEntries(
    Object.entries(first.fields ?? {}).filter(([name]) => filled[name] === sendable),
  );
  const isFlat = template.columns.every(
    (name) => Object.hasOwn(filled, name) && typeof first.fields?.[name] !== 'object',
  );
  const lacksLocales = template.localised && !filled[localeField];
  if (!isFlat || lacksLocales || template.missing(inEveryRow) !== undefined) return undefined;

  const sample = template.render(first.fields);
  const at = placeOf(saved, first);
  const largest = variesByRow(template) ? undefined : { bytes: payloadBytes(sample), at };
  const columns = mergeColumns([rereadColumns(summary.columns, campaignReadOptions(request))]);
  const people = (await isCapped(scope, request.category)) ? new PeopleSample() : undefined;
  return {
    summary: { ...summary, columns },
    preview: { sample, sampleRow: sampleRowOf(at, first.fields, template), largest, missing: {} },
    skippedLater: {
      ...(await countSkippedLater(scope, saved, request.category, people)),
      erased: { count: summary.erased ?? 0, at: [] },
    },
    people: people?.finish(),
    warnings: [...template.warnings],
  };
}
