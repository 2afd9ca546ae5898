// Tries a campaign's message on its rows, and gathers what the plan shows of it.

// The global is slower to reach, and is needed for every cell.
import { Buffer } from 'node:buffer';
import type { Preview, SampleRow } from '../../../contract/drafts.js';
import type { WireMessage } from '../../../contract/wire-message.js';
import { type Batch, type Cells, fieldsAt } from '../../../message/batch.js';
import { payloadBytes } from '../../../message/encode/encode.js';
import type { Fields } from '../../../message/recipient.js';
import { localeField, type Template } from '../../../message/templates/template.js';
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

/** The rows of one batch, by slot. */
interface BatchPreview {
  /** Throws if the row is unfit for the message in any other way. */
  lacksValue(slot: number): boolean;
  /** For each row that is to be sent. */
  measure(slot: number): void;
}

export class PreviewMaker {
  readonly preview: Preview = { missing: {} };
  /** The message's columns that no row has had a value for. */
  readonly unseen: Set<string>;
  #measured = 0;
  readonly #longestByLocale = new Map<unknown, number>();
  readonly #template: Template | undefined;

  /** With no template, each row has a whole message. */
  constructor(template: Template | undefined) {
    this.#template = template;
    this.unseen = new Set(columnsOf(template));
  }

  of(batch: Batch, placeAt: (slot: number) => string): BatchPreview {
    const template = this.#template;
    const { unseen, preview } = this;
    const { values, columns } = batch;
    const used = (template?.columns ?? []).map((name) => values.get(name) ?? []);
    const locales = values.get(localeField);
    const isSameForAll = template && !template.personalised && !template.localised;
    return {
      lacksValue: (slot) => {
        if (!template?.personalised || isSurelyFit(template, used, slot)) return false;
        const name = template.missing(fieldsAt(batch, slot));
        if (name !== undefined) this.#countMissing(name, () => placeAt(slot));
        return name !== undefined;
      },
      measure: (slot) => {
        if (isSameForAll && preview.sample) return;
        if (unseen.size > 0) for (const name of unseen) if (values.get(name)?.[slot] !== undefined) unseen.delete(name);
        const message = columns.message?.[slot];
        let bytes = message === undefined ? 0 : Buffer.byteLength(message);
        for (const cells of used) bytes += bytesOf(cells[slot]);
        if (this.#isLongest(locales?.[slot], bytes) || this.#measured++ < rowsRenderedInFull)
          this.#render(fieldsAt(batch, slot), message, placeAt(slot));
      },
    };
  }

  #countMissing(name: string, place: () => string): void {
    const { missing } = this.preview;
    const known = Object.hasOwn(missing, name) ? missing[name] : undefined;
    if (known) known.count++;
    else missing[name] = { count: 1, at: place() };
  }

  #render(fields: Fields | undefined, ownMessage: string | undefined, at: string): void {
    const template = this.#template;
    const message: WireMessage = template ? template.render(fields) : JSON.parse(ownMessage as string);
    const bytes = payloadBytes(message);
    this.preview.sample ??= message;
    if (template && !template.target) this.preview.sampleRow ??= sampleRowOf(at, fields, template);
    if (bytes > (this.preview.largest?.bytes ?? -1)) this.preview.largest = { bytes, at };
  }

  /** Whether values of this size are the longest so far in their locale. */
  #isLongest(locale: unknown, bytes: number): boolean {
    if (bytes <= (this.#longestByLocale.get(locale) ?? -1)) return false;
    if (this.#longestByLocale.size < maxMeasuredLocales) this.#longestByLocale.set(locale, bytes);
    return true;
  }
}

function isSurelyFit(template: Template, used: readonly Cells[], slot: number): boolean {
  for (const cells of used) if (!template.isSurelyFit(cells[slot])) return false;
  return used.length > 0;
}
