// The reader's end of a source: wherever an audience comes from, it leaves here as batches of recipients.

import { indexOfName } from '../../../audience/columns/names.js';
import { decideUserIds, userIdColumnOf, userIdOf } from '../../../audience/columns/user-ids.js';
import { type Audience, type AudienceSource, narrow, type ReadOptions, readAudience } from '../../../audience/index.js';
import { fieldAt } from '../../../audience/values/fields.js';
import type { AudienceColumns } from '../../../contract/drafts.js';
import { invalid } from '../../../contract/errors.js';
import type { UserIds } from '../../../contract/user-ids.js';
import { inBatches } from '../../../message/batch.js';
import type { Recipient } from '../../../message/recipient.js';
import type { Row } from '../../../store/rows/row.js';
import { keepsUserIds, rereadColumns } from '../columns.js';
import type { ReaderHost } from './host.js';

/** Where rows come from, as plain data. What cannot cross a thread stays behind, and is pulled a piece at a time. */
export type SourceSpec =
  /** The reader opens it by itself, as it does files. */
  | { kind: 'direct'; source: AudienceSource }
  | { kind: 'rows' }
  | { kind: 'bytes'; name: string }
  /** Rows from the store. `label` is what errors call them. */
  | { kind: 'stored'; files: string[]; label: string; columns?: AudienceColumns; userIds: UserIds };

export function openRecipients(spec: SourceSpec, pull: ReaderHost['pull'], options: ReadOptions): Audience {
  async function* pieces<Item>(): AsyncGenerator<Item[]> {
    for (let piece = await pull(); piece; piece = await pull()) yield piece as Item[];
  }
  async function* items<Item>(): AsyncGenerator<Item> {
    for await (const piece of pieces<Item>()) yield* piece;
  }
  switch (spec.kind) {
    case 'direct':
      return readAudience(spec.source, options);
    case 'rows':
      return readAudience({ rows: items() }, options);
    case 'bytes':
      return readAudience({ name: spec.name, bytes: items<Uint8Array>() }, options);
    case 'stored': {
      const { files, label, columns } = spec;
      const isRestated = !keepsUserIds(spec.userIds, options.idColumn);
      const found = {
        userIds: isRestated ? decideUserIds({ file: label, names: [], targets: [] }, options) : spec.userIds,
      };
      return {
        files,
        columns: columns && [rereadColumns(columns, options)],
        userIds: () => found.userIds,
        batches: inBatches(
          reread(isRestated ? withOtherUserIds(pieces<Row>(), spec, found) : pieces<Row>(), options, spec),
        ),
      };
    }
  }
}

/** Stored rows with the user ids that `found` decides on, in place of those that they were stored with. */
async function* withOtherUserIds(
  pages: AsyncIterable<Row[]>,
  { files, label }: { files: string[]; label: string },
  found: { userIds: UserIds },
): AsyncGenerator<Row[]> {
  const column = userIdColumnOf(found.userIds);
  let hasRows = false;
  let hasIds = false;
  for await (const rows of pages) {
    for (const row of rows) {
      const cell = column === undefined ? undefined : fieldAt(row.fields, column);
      row.userId = userIdOf(cell, row, files[row.file] ?? label, found);
      row.otherUserIds = undefined;
      hasRows = true;
      hasIds ||= row.userId !== undefined;
    }
    yield rows;
  }
  if (column !== undefined && hasRows && !hasIds) throw noSuchValues(label, column);
}

const noSuchValues = (label: string, column: string) =>
  invalid(`${label} has no column "${column}" with a value in it`);

/** Stored rows, as reading their files with these options would have given them. */
async function* reread(
  pages: AsyncIterable<Row[]>,
  options: ReadOptions,
  { label, columns }: { label: string; columns?: AudienceColumns },
): AsyncGenerator<Recipient[]> {
  const { roles = {} } = options;
  const unseen = new Map((options.require ?? []).map((column) => [column, column]));
  for (const [role, column] of Object.entries(roles)) if (typeof column === 'string') unseen.set(`$${role}`, column);
  let hasRows = false;
  for await (const rows of pages) {
    const recipients = narrow(rows, options);
    for (const [index, recipient] of recipients.entries()) {
      const { fields, zone = fields?.$zone } = rows[index] as Row;
      if (roles.locale === true && fields?.$locale) recipient.fields = { ...recipient.fields, $locale: fields.$locale };
      if (roles.zone === true && zone) recipient.fields = { ...recipient.fields, $zone: zone };
      for (const key of unseen.keys()) if (recipient.fields?.[key] !== undefined) unseen.delete(key);
      hasRows = true;
    }
    yield recipients;
  }
  // A column may be blank in every row.
  const absent = [...unseen.values()].find((name) => indexOfName(columns?.all ?? [], name) < 0);
  if (hasRows && absent !== undefined) throw noSuchValues(label, absent);
}
