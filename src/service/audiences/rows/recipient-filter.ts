// Decides, row by row, who is sent to, in which lane and zone.
import { ambiguousField, refuseIfUsedAsNumber } from '../../../audience/values/grouped-numbers.js';
import { invalid, messageOf, PushpaceError } from '../../../contract/errors.js';
import { readLane } from '../../../contract/readers.js';
import type { Row } from '../../../store/rows/row.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { zoneField } from '../columns.js';
import type { Devices, Screened } from './devices.js';
import { deliveryOf } from './duplicates.js';
import { PreviewMaker } from './preview.js';
import { RowZones } from './zones.js';

const maxOptedOutPlaces = 5;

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
    this.preview = new PreviewMaker(request?.template, (row) => this.placeOf(row));
    this.zones = request?.readZone && new RowZones(request.readZone, request);
  }

  placeOf(row: Row): string {
    return `${this.#files[row.file]}:${row.row}`;
  }

  /** Sets `skip`, or else `zone`. Returns the lane that the row asks for, if it does. `slot` is its place in `rows`. */
  apply(row: Row, rows: Screened, slot: number): number | undefined {
    try {
      const skip = row.skip ?? this.#reasonToSkip(row, rows, slot);
      if (skip === undefined) return this.#request && this.#prepare(row, rows, slot);
      row.skip = skip;
      // A saved duplicate may be sent after all, when a filter drops the row that it repeats. A dead token may be forgotten.
      const mayBeSentLater = skip === 'known-dead' || (skip === 'duplicate' && !this.#request);
      if (!mayBeSentLater) {
        row.fields = undefined;
        row.message = undefined;
      }
      return undefined;
    } catch (error) {
      throw invalid(`${this.placeOf(row)}: ${messageOf(error)}`, {
        cause: error,
        option: error instanceof PushpaceError ? error.option : undefined,
      });
    }
  }

  #reasonToSkip(row: Row, rows: Screened, slot: number): string | undefined {
    if (row.erased) return 'erased';
    const where = this.#request?.where;
    const template = this.#request?.template;
    if (row.fields?.[ambiguousField]) {
      refuseIfUsedAsNumber(row.fields, (fields) => {
        if (!where || where.test(fields)) template?.missing(fields);
      });
    }
    const isExcluded = this.#devices.note(rows, slot, row.otherUserIds);
    if (where && !where.test(row.fields)) return 'filtered';
    if (isExcluded) return 'excluded';
    if (this.preview.lacksValue(row)) return 'missing-value';
    const kept = this.#devices.keep(rows, slot, row.message === undefined ? undefined : deliveryOf(row));
    return kept === 'kept' ? undefined : kept;
  }

  #prepare(row: Row, rows: Screened, slot: number): number | undefined {
    const { fields } = row;
    if (this.zones) row.zone = this.zones.zoneOf(fields?.[zoneField], () => this.placeOf(row));
    if (this.zones?.hasMissed(row.zone)) this.#devices.noteMissed(rows, slot);
    else if (this.#devices.countIfOptedOut(rows, slot) && this.optedOutAt.length < maxOptedOutPlaces)
      this.optedOutAt.push(this.placeOf(row));
    this.preview.measure(row);
    // A zone that has been read is in the row already.
    if (fields && row.zone) fields[zoneField] = undefined;
    return fields?.$priority === undefined ? undefined : readLane(fields.$priority);
  }
}
