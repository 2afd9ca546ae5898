// What makes two rows the same.
import type { Recipient } from '../../../message/recipient.js';
import { localeField, type Template } from '../../../message/templates/template.js';
import { identityOf } from '../../../store/people/row-digests.js';

/** The same for rows that are duplicates. Whole messages that differ are not duplicates, even to one device. */
export const deliveryOf = (row: Recipient) =>
  row.message === undefined ? identityOf(row) : `${identityOf(row)} ${row.dryRun} ${row.message}`;

/** The values of a row that its message depends on. */
export const columnsOf = (template: Template | undefined) => [
  ...(template?.columns ?? []),
  ...(template?.localised ? [localeField] : []),
];
