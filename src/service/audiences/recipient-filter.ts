// Decides, row by row, who is sent to, with which values, in which lane and zone.
import { crc32 } from 'node:zlib';
import { DigestSet } from '../../audience/index.js';
import { invalid, messageOf } from '../../contract/errors.js';
import { readLane } from '../../contract/readers.js';
import { payloadBytes } from '../../message/encode.js';
import type { WireMessage } from '../../message/parse.js';
import type { Fields } from '../../message/recipient.js';
import { localeField, type Template } from '../../message/template.js';
import type { AudienceSummary } from '../../store/audiences.js';
import type { Row } from '../../store/rows.js';
import type { CheckedRequest } from '../request.js';
import type { Exclusions } from './exclusions.js';
import { identityOf } from './sources.js';

/** What the messages will look like. */
export interface Preview {
  sample?: WireMessage;
  largest?: { bytes: number; at: string };
  /** How many rows lack each value that the message needs, and the first of them. */
  missing: Record<string, { count: number; at: string }>;
}

/** Rendering costs several times what loading does, so past this many rows only those with the longest values are. */
const rowsRenderedInFull = 20_000;

export const maxCountedColumns = 1000;

/** The values that a campaign keeps of each row. */
export const columnsOf = (template: Template | undefined) => [
  ...(template?.columns ?? []),
  ...(template?.localised ? [localeField] : []),
];

export class RecipientFilter {
  readonly preview: Preview = { missing: {} };
  readonly #seen = new DigestSet();
  readonly #kept: string[];
  readonly #longestByLocale = new Map<unknown, number>();
  /** The message's columns that no row has had a value for. */
  readonly unseen: Set<string>;
  readonly #valueSums = new Map<string, number>();
  readonly #files: readonly string[];
  readonly #order: CheckedRequest | undefined;
  readonly #excluded: Exclusions | undefined;

  /** With no order, rows keep all their values, as a saved audience's do. */
  constructor(files: readonly string[], order?: CheckedRequest, excluded?: Exclusions) {
    this.#files = files;
    this.#order = order;
    this.#excluded = excluded;
    this.#kept = columnsOf(order?.template);
    this.unseen = new Set(this.#kept);
  }

  placeOf(row: Row): string {
    return `${this.#files[row.file]}:${row.row}`;
  }

  /** Ends the sifting. */
  finish(): Pick<AudienceSummary, 'fingerprint' | 'valueSums'> {
    this.#seen.release();
    this.#excluded?.release();
    return { fingerprint: this.#seen.fingerprint(), valueSums: Object.fromEntries(this.#valueSums) };
  }

  /** Sets `skip`, or else trims `fields` and sets `zone`. Returns the lane that the row asks for, if it does. */
  sift(row: Row): number | undefined {
    try {
      row.skip ??= this.#reasonToSkip(row);
      const { fields } = row;
      // A saved duplicate may be sent after all, when a filter drops the row that it repeats.
      if (row.skip && (this.#order || row.skip !== 'duplicate')) row.fields = row.message = undefined;
      if (row.skip) return undefined;
      if (fields && this.#order) row.fields = this.#trim(fields);
      if (row.fields) this.#sumValues(row.target, row.fields);
      if (!this.#order) return undefined;

      const { zones, template } = this.#order;
      if (zones) row.zone = zones.parseZone(fields?.$zone);
      if (!template || template.personalised || template.localised || !this.preview.sample) this.#measure(row);
      return fields?.$priority === undefined ? undefined : readLane(fields.$priority);
    } catch (error) {
      throw invalid(`${this.placeOf(row)}: ${messageOf(error)}`, { cause: error });
    }
  }

  #reasonToSkip(row: Row): string | undefined {
    const { where, template } = this.#order ?? {};
    if (where && !where.test(row.fields)) return 'filtered';
    if (this.#excluded?.has(row)) return 'excluded';
    const missing = template?.personalised ? template.missing(row.fields) : undefined;
    if (missing !== undefined) {
      const { count, at } = (Object.hasOwn(this.preview.missing, missing) && this.preview.missing[missing]) || {
        count: 0,
        at: this.placeOf(row),
      };
      this.preview.missing[missing] = { count: count + 1, at };
      return 'missing-value';
    }
    const identity = identityOf(row);
    // Whole messages that differ are not duplicates, even to one device.
    return this.#seen.add(row.message === undefined ? identity : `${identity} ${row.dryRun} ${row.message}`)
      ? undefined
      : 'duplicate';
  }

  /** Weighted by the target, so that two rows cannot swap their values unnoticed. */
  #sumValues(target: string, fields: Fields): void {
    const weight = crc32(target) | 1;
    for (const name in fields) {
      const [value, sum] = [fields[name], this.#valueSums.get(name)];
      if (sum === undefined && this.#valueSums.size >= maxCountedColumns) continue;
      const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
      this.#valueSums.set(name, ((sum ?? 0) + Math.imul(weight, crc32(text))) | 0);
    }
  }

  #trim(fields: Fields): Fields | undefined {
    let kept: Fields | undefined;
    for (const name of this.#kept) {
      if (!Object.hasOwn(fields, name)) continue;
      if (this.unseen.size > 0) this.unseen.delete(name);
      kept ??= {};
      kept[name] = fields[name];
    }
    return kept;
  }

  #measure(row: Row): void {
    const locale = row.fields?.[localeField];
    let length = row.message === undefined ? 0 : Buffer.byteLength(row.message);
    for (const name in row.fields) {
      const value = row.fields[name];
      length += Buffer.byteLength(typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));
    }
    const longest = length > (this.#longestByLocale.get(locale) ?? -1);
    if (longest && this.#longestByLocale.size < 10_000) this.#longestByLocale.set(locale, length);
    if (!longest && this.#seen.size > rowsRenderedInFull) return;

    const message: WireMessage = this.#order?.template?.render(row.fields) ?? JSON.parse(row.message ?? '{}');
    const bytes = payloadBytes(message);
    this.preview.sample ??= message;
    if (bytes > (this.preview.largest?.bytes ?? -1)) this.preview.largest = { bytes, at: this.placeOf(row) };
  }
}
