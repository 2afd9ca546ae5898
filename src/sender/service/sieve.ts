// Decides, row by row, who is sent to, with which values, in which lane and zone.
import { hash } from 'node:crypto';
import { DigestSet } from '../../audience/index.js';
import { invalid, messageOf } from '../../errors.js';
import { payloadBytes } from '../../message/encode.js';
import type { WireMessage } from '../../message/parse.js';
import type { Fields } from '../../message/recipient.js';
import { localeField } from '../../message/template.js';
import type { Row } from '../../store/rows.js';
import { readLane } from './readers.js';
import type { Order } from './request.js';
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

export class Sieve {
  readonly preview: Preview = { missing: {} };
  readonly #seen = new DigestSet();
  readonly #kept: string[];
  readonly #longestByLocale = new Map<unknown, number>();
  /** The message's columns that no row has had a value for. */
  readonly unseen: Set<string>;
  #valuesSum = 0;

  /** With no order, rows keep all their values, as a saved audience's do. */
  constructor(
    private readonly files: readonly string[],
    private readonly order?: Order,
    private readonly excluded?: DigestSet,
  ) {
    const template = order?.template;
    this.#kept = [...(template?.columns ?? []), ...(template?.localised ? [localeField] : [])];
    this.unseen = new Set(this.#kept);
  }

  placeOf(row: Row): string {
    return `${this.files[row.file]}:${row.row}`;
  }

  /** Ends the sifting. Returns a fingerprint: the same for the same recipients with the same values, in any order. */
  finish(): string {
    this.#seen.release();
    this.excluded?.release();
    return `${this.#seen.fingerprint()} ${this.#valuesSum}`;
  }

  /** Sets `skip`, or else trims `fields` and sets `zone`. Returns the lane that the row asks for, if it does. */
  sift(row: Row): number | undefined {
    try {
      row.skip ??= this.#reasonToSkip(row);
      const { fields } = row;
      if (row.skip) row.fields = row.message = undefined;
      if (row.skip || !this.order) return undefined;

      const { zones, template } = this.order;
      if (zones) row.zone = zones.parseZone(fields?.$zone);
      if (fields) row.fields = this.#trim(fields);
      if (row.fields)
        this.#valuesSum =
          (this.#valuesSum +
            Number.parseInt(hash('sha256', row.target + JSON.stringify(row.fields)).slice(0, 12), 16)) %
          2 ** 48;
      if (!template || template.personalised || template.localised || !this.preview.sample) this.#measure(row);
      return fields?.$priority === undefined ? undefined : readLane(fields.$priority);
    } catch (error) {
      throw invalid(`${this.placeOf(row)}: ${messageOf(error)}`, { cause: error });
    }
  }

  #reasonToSkip(row: Row): string | undefined {
    const { where, template } = this.order ?? {};
    if (where && !where.test(row.fields)) return 'filtered';
    const identity = identityOf(row);
    if (this.excluded?.has(identity)) return 'excluded';
    const missing = template?.personalised ? template.missing(row.fields) : undefined;
    if (missing !== undefined) {
      const { count, at } = (Object.hasOwn(this.preview.missing, missing) && this.preview.missing[missing]) || {
        count: 0,
        at: this.placeOf(row),
      };
      this.preview.missing[missing] = { count: count + 1, at };
      return 'missing-value';
    }
    // Whole messages that differ are not duplicates, even to one device.
    return this.#seen.add(row.message === undefined ? identity : `${identity} ${row.dryRun} ${row.message}`)
      ? undefined
      : 'duplicate';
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

    const message: WireMessage = this.order?.template?.render(row.fields) ?? JSON.parse(row.message ?? '{}');
    const bytes = payloadBytes(message);
    this.preview.sample ??= message;
    if (bytes > (this.preview.largest?.bytes ?? -1)) this.preview.largest = { bytes, at: this.placeOf(row) };
  }
}
