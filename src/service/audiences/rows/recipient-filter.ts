// Decides, row by row, who is sent to, in which lane and zone.

import { ambiguousField, refuseIfUsedAsNumber } from '../../../audience/values/grouped-numbers.js';
import { invalid, messageOf, PushpaceError } from '../../../contract/errors.js';
import { readLane } from '../../../contract/readers.js';
import { type Batch, blankCells, fieldsAt } from '../../../message/batch.js';
import type { Fields, Recipient } from '../../../message/recipient.js';
import type { Row } from '../../../store/rows/row.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { zoneField } from '../columns.js';
import type { Devices, Screened } from './devices.js';
import { deliveryOf } from './duplicates.js';
import { PreviewMaker } from './preview.js';
import { RowZones } from './zones.js';

/** How many rows a plan names of those that will be skipped at send time, for each reason. */
export const maxPlacesSkippedLater = 5;

/** Sees each row of an audience once, and marks those to skip. */
export class RecipientFilter {
  readonly preview: PreviewMaker;
  readonly zones: RowZones | undefined;
  /** The first few rows whose recipients have opted out. */
  readonly optedOutAt: string[] = [];
  readonly #files: readonly string[];
  readonly #devices: Devices;
  readonly #request: CheckedRequest | undefined;

  /** With no request, only duplicates are skipped, as in a saved audience. */
  constructor(files: readonly string[], devices: Devices, request?: CheckedRequest) {
    this.#files = files;
    this.#devices = devices;
    this.#request = request;
    this.preview = new PreviewMaker(request?.template);
    this.zones = request?.readZone && new RowZones(request.readZone, request);
  }

  placeAt({ columns }: Batch, slot: number): string {
    return `${this.#files[columns.file?.[slot] as number]}:${columns.row?.[slot]}`;
  }

  /** Makes the function that sets a row's `skip`, or else its `zone`, and returns the lane that it asks for, if it does. */
  of(batch: Batch<Row>, screened: Screened): (slot: number) => number | undefined {
    const { size, columns, values } = batch;
    const request = this.#request;
    const placeAt = (slot: number) => this.placeAt(batch, slot);
    const preview = this.preview.of(batch, placeAt);
    const [ambiguousCells, zoneCells, priorities] = [ambiguousField, zoneField, '$priority'].map((name) =>
      values.get(name),
    );
    columns.skip ??= blankCells(size);
    if (this.zones) columns.zone ??= blankCells(size);
    const { skip: skips, zone: zones, erased, otherUserIds, message: messages } = columns;
    const where = request?.where;

    const reasonToSkip = (slot: number): string | undefined => {
      if (erased?.[slot]) return 'erased';
      if (ambiguousCells?.[slot]) this.#refuseAmbiguous(fieldsAt(batch, slot) as Fields);
      const isExcluded = this.#devices.note(screened, slot, otherUserIds?.[slot]);
      if (where?.filters.length && !where.test(fieldsAt(batch, slot))) return 'filtered';
      if (isExcluded) return 'excluded';
      if (preview.lacksValue(slot)) return 'missing-value';
      const kept = this.#devices.keep(screened, slot, ownDeliveryAt(columns, slot));
      return kept === 'kept' ? undefined : kept;
    };

    const prepare = (slot: number): number | undefined => {
      if (this.zones && zones) zones[slot] = this.zones.zoneOf(zoneCells?.[slot], () => placeAt(slot));
      if (this.zones?.hasMissed(zones?.[slot])) this.#devices.noteMissed(screened, slot);
      else if (this.#devices.countIfOptedOut(screened, slot) && this.optedOutAt.length < maxPlacesSkippedLater)
        this.optedOutAt.push(placeAt(slot));
      preview.measure(slot);
      // A zone that has been read is in the row already.
      if (zoneCells && zones?.[slot]) zoneCells[slot] = undefined;
      return priorities?.[slot] === undefined ? undefined : readLane(priorities[slot]);
    };

    const allValues = [...values.values(), ...(messages ? [messages] : [])];
    function skipRow(slot: number, reason: string): void {
      skips[slot] = reason;
      // A saved duplicate may be sent after all, when a filter drops the row that it repeats. A dead token may be forgotten.
      const mayBeSentLater = reason === 'known-dead' || (reason === 'duplicate' && !request);
      if (!mayBeSentLater) for (const cells of allValues) if (cells[slot] !== undefined) cells[slot] = undefined;
    }

    return (slot) => {
      try {
        const reason = skips[slot] ?? reasonToSkip(slot);
        if (reason === undefined) return request && prepare(slot);
        skipRow(slot, reason);
        return undefined;
      } catch (error) {
        throw invalid(`${placeAt(slot)}: ${messageOf(error)}`, {
          cause: error,
          option: error instanceof PushpaceError ? error.option : undefined,
        });
      }
    };
  }

  #refuseAmbiguous(row: Fields): void {
    const { where, template } = this.#request ?? {};
    refuseIfUsedAsNumber(row, (fields) => {
      if (!where || where.test(fields)) template?.missing(fields);
    });
  }
}

/** For a row with a whole message of its own. */
function ownDeliveryAt({ kind, target, message, dryRun }: Batch['columns'], slot: number): string | undefined {
  if (message?.[slot] === undefined) return undefined;
  const row = { kind: kind?.[slot], target: target?.[slot], message: message[slot], dryRun: dryRun?.[slot] };
  return deliveryOf(row as Recipient);
}
