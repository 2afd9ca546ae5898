// What makes two rows the same.

import type { Target } from '../../contract/states.js';
import type { Recipient } from '../../message/recipient.js';
import { localeField, type Template } from '../../message/template.js';

/** The same for the same recipient. An installation ID names one device in either field. */
export const identityOf = ({ kind, target }: Target) =>
  kind === 'token' || kind === 'fid' ? target : `${kind} ${target}`;

/** The same for rows that are duplicates. Whole messages that differ are not duplicates, even to one device. */
export const deliveryOf = (row: Recipient) =>
  row.message === undefined ? identityOf(row) : `${identityOf(row)} ${row.dryRun} ${row.message}`;

/** The values that a campaign keeps of each row. */
export const columnsOf = (template: Template | undefined) => [
  ...(template?.columns ?? []),
  ...(template?.localised ? [localeField] : []),
];

/** In a saved row, stands for its target, which is stored once. No value is ever read as empty. */
export const sameAsTarget = '';
