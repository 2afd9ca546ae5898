// Decides, row by row, who is sent to, with which values, in which lane and zone.
import { crc32 } from 'node:zlib';
import { DigestSet } from '../../audience/index.js';
import { doubtField, refuseIfUsedAsNumber } from '../../audience/values/grouped-numbers.js';
import type { Preview, SampleRow } from '../../contract/drafts.js';
import { invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import { readLane } from '../../contract/readers.js';
import { payloadBytes } from '../../message/encode.js';
import type { WireMessage } from '../../message/parse.js';
import type { Fields } from '../../message/recipient.js';
import { localeField, type Template } from '../../message/template.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import type { Row } from '../../store/audiences/rows.js';
import { addToSample, digestOf } from '../../store/people/digests.js';
import type { CheckedRequest } from '../campaigns/request.js';
import { maxCountedColumns, namedColumns, zoneField } from './columns.js';
import type { Exclusions } from './exclusions.js';
import { columnsOf, deliveryOf } from './identity.js';
import { RowZones } from './zones.js';

/** Rendering costs several times what loading does, so past this many rows only those with the longest values are. */
const rowsRenderedInFull = 20_000;

const maxMeasuredLocales = 10_000;

const textOf = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

/** The row that a plan's sample is rendered from, with only the values that the message uses. */
export function sampleRowOf(at: string, fields: Fields | undefined, { columns, localised }: Template): SampleRow {
  const locale = fields?.[localeField];
  return {
    at,
    values: Object.fromEntries(Object.entries(fields ?? {}).filter(([name]) => columns.includes(name))),
    locale: localised && typeof locale === 'string' ? locale : undefined,
  };
}

/** Whether a device shows the message by itself, as opposed to handing data to the app. */
export function isDisplayed({ notification, android, android_v2, apns, webpush }: WireMessage): boolean {
  const parts = [
    notification,
    android?.notification,
    android_v2?.remote_notification?.notification,
    webpush?.notification,
  ];
  return parts.some((part) => Object.keys(part ?? {}).length > 0) || apns?.payload?.aps?.alert !== undefined;
}

/**
 * Sees each row of an audience once. It marks the rows to skip, and gathers what the plan and the rule for running a job
 * again need to know. Of past rows it remembers only digests, about 10 bytes for each.
 */
export class RecipientFilter {
  /** Whether any of the messages that were rendered is displayed. */
  displayed = false;
  readonly #sample: number[] = [];
  readonly preview: Preview = { missing: {} };
  readonly #seen = new DigestSet();
  readonly zones: RowZones | undefined;
  readonly #kept: string[];
  readonly #keptForResend: string[];
  readonly #longestByLocale = new Map<unknown, number>();
  /** The message's columns that no row has had a value for. */
  readonly unseen: Set<string>;
  readonly #valueSums = new Map<string, number>();
  readonly #files: readonly string[];
  readonly #request: CheckedRequest | undefined;
  readonly #excluded: Exclusions | undefined;

  /** With no request, rows keep all their values, as a saved audience's do. */
  constructor(files: readonly string[], request?: CheckedRequest, excluded?: Exclusions) {
    this.#files = files;
    this.#request = request;
    this.#excluded = excluded;
    this.#kept = columnsOf(request?.template);
    this.unseen = new Set(this.#kept);
    this.#keptForResend = request ? [...namedColumns(request), zoneField] : [];
    this.zones = request?.readZone && new RowZones(request.readZone, request.defaultZone);
  }

  placeOf(row: Row): string {
    return `${this.#files[row.file]}:${row.row}`;
  }

  /** Frees the digests. No row may follow. */
  finish(): Pick<AudienceSummary, 'fingerprint' | 'valueSums' | 'sample'> {
    this.#seen.release();
    this.#excluded?.release();
    return {
      fingerprint: this.#seen.fingerprint(),
      valueSums: Object.fromEntries(this.#valueSums),
      sample: this.#sample,
    };
  }

  /** Sets `skip`, or else trims `fields` and sets `zone`. Returns the lane that the row asks for, if it does. */
  apply(row: Row): number | undefined {
    try {
      row.skip ??= this.#reasonToSkip(row);
      const { fields } = row;
      // A saved duplicate may be sent after all, when a filter drops the row that it repeats.
      if (row.skip && (this.#request || row.skip !== 'duplicate')) {
        row.fields = undefined;
        row.message = undefined;
      }
      if (row.skip) return undefined;
      if (fields && this.#request) row.fields = this.#trim(fields);
      const digest = digestOf(row.target);
      addToSample(this.#sample, digest);
      if (row.fields) this.#sumValues(digest, row.fields);
      if (!this.#request) return undefined;

      const { template } = this.#request;
      if (this.zones) row.zone = this.zones.zoneOf(fields?.[zoneField], () => this.placeOf(row));
      if (!template || template.personalised || template.localised || !this.preview.sample) this.#measure(row);
      if (fields) this.#keepForResend(row, fields);
      return fields?.$priority === undefined ? undefined : readLane(fields.$priority);
    } catch (error) {
      throw invalid(`${this.placeOf(row)}: ${messageOf(error)}`, {
        cause: error,
        option: error instanceof PushpaceError ? error.option : undefined,
      });
    }
  }

  #reasonToSkip(row: Row): string | undefined {
    const { where, template } = this.#request ?? {};
    if (row.fields?.[doubtField]) {
      refuseIfUsedAsNumber(row.fields, (fields) => {
        if (!where || where.test(fields)) template?.missing(fields);
      });
    }
    if (where && !where.test(row.fields)) return 'filtered';
    if (this.#excluded?.has(row)) return 'excluded';
    const missing = template?.personalised ? template.missing(row.fields) : undefined;
    if (missing !== undefined) {
      const known = Object.hasOwn(this.preview.missing, missing) ? this.preview.missing[missing] : undefined;
      if (known) known.count++;
      else this.preview.missing[missing] = { count: 1, at: this.placeOf(row) };
      return 'missing-value';
    }
    return this.#seen.add(deliveryOf(row)) ? undefined : 'duplicate';
  }

  /** Weighted by the target, so that two rows cannot swap their values unnoticed. */
  #sumValues(targetDigest: number, fields: Fields): void {
    const weight = targetDigest | 1;
    for (const name in fields) {
      const sum = this.#valueSums.get(name);
      if (sum === undefined && this.#valueSums.size >= maxCountedColumns) continue;
      this.#valueSums.set(name, ((sum ?? 0) + Math.imul(weight, crc32(textOf(fields[name])))) | 0);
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

  #keepForResend(row: Row, fields: Fields): void {
    for (const name of this.#keptForResend) {
      // A zone that has been read is in the row already.
      if (!Object.hasOwn(fields, name) || (name === zoneField && row.zone)) continue;
      row.fields ??= {};
      row.fields[name] = fields[name];
    }
  }

  #measure(row: Row): void {
    const locale = row.fields?.[localeField];
    let length = row.message === undefined ? 0 : Buffer.byteLength(row.message);
    for (const name in row.fields) length += Buffer.byteLength(textOf(row.fields[name]));
    const longest = length > (this.#longestByLocale.get(locale) ?? -1);
    if (longest && this.#longestByLocale.size < maxMeasuredLocales) this.#longestByLocale.set(locale, length);
    if (!longest && this.#seen.size > rowsRenderedInFull) return;

    const template = this.#request?.template;
    const message: WireMessage = template ? template.render(row.fields) : JSON.parse(row.message as string);
    this.displayed ||= isDisplayed(message);
    const bytes = payloadBytes(message);
    this.preview.sample ??= message;
    if (template && !template.target) this.preview.sampleRow ??= sampleRowOf(this.placeOf(row), row.fields, template);
    if (bytes > (this.preview.largest?.bytes ?? -1)) this.preview.largest = { bytes, at: this.placeOf(row) };
  }
}
