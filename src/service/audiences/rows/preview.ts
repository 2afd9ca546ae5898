// Tries a campaign's message on its rows, and gathers what the plan shows of it.

import type { Preview, SampleRow } from '../../../contract/drafts.js';
import type { WireMessage } from '../../../contract/wire-message.js';
import { payloadBytes } from '../../../message/encode/encode.js';
import type { Fields } from '../../../message/recipient.js';
import { localeField, type Template } from '../../../message/templates/template.js';
import type { Row } from '../../../store/rows/row.js';
import { columnsOf } from './duplicates.js';

/** Rendering costs several times what loading does, so past this many rows only those with the longest values are. */
const rowsRenderedInFull = 2000;
const maxMeasuredLocales = 10_000;

const bytesOf = (value: unknown) =>
  Buffer.byteLength(typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

/** The row that a plan's sample is rendered from, with only the values that the message uses. */
export function sampleRowOf(at: string, fields: Fields | undefined, { columns, localised }: Template): SampleRow {
  const locale = fields?.[localeField];
  return {
    at,
    values: Object.fromEntries(Object.entries(fields ?? {}).filter(([name]) => columns.includes(name))),
    locale: localised && typeof locale === 'string' ? locale : undefined,
  };
}

export class PreviewMaker {
  readonly preview: Preview = { missing: {} };
  /** The message's columns that no row has had a value for. */
  readonly unseen: Set<string>;
  #measured = 0;
  readonly #longestByLocale = new Map<unknown, number>();
  readonly #template: Template | undefined;
  readonly #placeOf: (row: Row) => string;

  /** With no template, each row has a whole message. */
  constructor(template: Template | undefined, placeOf: (row: Row) => string) {
    this.#template = template;
    this.#placeOf = placeOf;
    this.unseen = new Set(columnsOf(template));
  }

  /** Throws if the row is unfit for the message in any other way. */
  lacksValue(row: Row): boolean {
    const name = this.#template?.personalised ? this.#template.missing(row.fields) : undefined;
    if (name === undefined) return false;
    const { missing } = this.preview;
    const known = Object.hasOwn(missing, name) ? missing[name] : undefined;
    if (known) known.count++;
    else missing[name] = { count: 1, at: this.#placeOf(row) };
    return true;
  }

  /** For each row that is to be sent. */
  measure(row: Row): void {
    const template = this.#template;
    if (template && !template.personalised && !template.localised && this.preview.sample) return;
    const { fields } = row;
    if (this.unseen.size > 0)
      for (const name of this.unseen) if (fields?.[name] !== undefined) this.unseen.delete(name);
    if (!this.#isLongest(row) && this.#measured++ >= rowsRenderedInFull) return;

    const message: WireMessage = template ? template.render(fields) : JSON.parse(row.message as string);
    const bytes = payloadBytes(message);
    this.preview.sample ??= message;
    if (template && !template.target) this.preview.sampleRow ??= sampleRowOf(this.#placeOf(row), fields, template);
    if (bytes > (this.preview.largest?.bytes ?? -1)) this.preview.largest = { bytes, at: this.#placeOf(row) };
  }

  /** Whether its values are the longest so far in its locale. */
  #isLongest({ fields, message }: Row): boolean {
    const locale = fields?.[localeField];
    let bytes = message === undefined ? 0 : Buffer.byteLength(message);
    for (const name of this.#template?.columns ?? []) bytes += bytesOf(fields?.[name]);
    if (bytes <= (this.#longestByLocale.get(locale) ?? -1)) return false;
    if (this.#longestByLocale.size < maxMeasuredLocales) this.#longestByLocale.set(locale, bytes);
    return true;
  }
}
