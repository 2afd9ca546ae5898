import { payloadBytes } from '../../message/encode.js';
import type { Fields } from '../../message/recipient.js';
import { localeField } from '../../message/template.js';
import { findAudienceToRead, readWholeAudience } from '../../store/audiences/audiences.js';
import type { Row } from '../../store/audiences/rows.js';
import type { Scope } from '../../store/scope.js';
import type { CheckedRequest } from '../campaigns/request.js';
import { mergeColumns, rereadColumns, savedColumns } from './columns.js';
import { campaignReadOptions, type ReadResult } from './reader.js';
import { isDisplayed, sampleRowOf } from './recipient-filter.js';

async function firstSendableRow(scope: Scope, audience: number): Promise<Row | undefined> {
  for await (const page of readWholeAudience(scope, audience)) {
    const first = page.flatMap(({ rows }) => rows).find(({ skip }) => !skip);
    if (first) return first;
  }
  return undefined;
}

/** A saved audience as it stands, which costs no time, if its summary alone shows that every row can be sent. */
export async function borrowSavedAudience(
  scope: Scope,
  request: CheckedRequest,
): Promise<(ReadResult & { audience: number }) | undefined> {
  const { to, template, where, exclude, zones, priorityColumn, localeColumn, idColumn } = request;
  const changesRows = where?.columns.length || exclude?.length || zones || priorityColumn || localeColumn || idColumn;
  if (!to || !('saved' in to) || !template || changesRows || template.needsEveryRowChecked) return undefined;
  const { id, summary } = await findAudienceToRead(scope, to.saved);
  const first = await firstSendableRow(scope, id);
  if (!first) return undefined;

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
  const at = `${summary.files[first.file]}:${first.row}`;
  const largest = { bytes: payloadBytes(sample), at };
  const preview = { sample, sampleRow: sampleRowOf(at, first.fields, template), largest, missing: {} };
  const columns = mergeColumns([rereadColumns(savedColumns(summary), campaignReadOptions(request))]);
  return {
    audience: id,
    summary: { ...summary, columns },
    preview,
    displayed: isDisplayed(sample),
    warnings: [...template.warnings],
  };
}
