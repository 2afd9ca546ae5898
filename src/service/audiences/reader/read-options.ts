// What the readers of files are asked for, for a campaign and for an audience that is saved.
import type { ReadOptions } from '../../../audience/index.js';
import { type SaveOptions, saveOptions } from '../../../contract/campaign-options.js';
import { readOptions } from '../../../contract/declare.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { namedColumns, zoneField } from '../columns.js';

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

export function savedReadOptions(given: SaveOptions): ReadOptions {
  const {
    localeColumn,
    zoneColumn,
    force: _,
    ...options
  } = readOptions('an option of an audience', saveOptions, given);
  return { ...options, keep: 'all', roles: { locale: localeColumn, zone: zoneColumn } };
}
