import { lossIn, quoteLongIntegers } from '../../text/json-text.js';
import { formatCount } from '../../text/numbers.js';
import { maxDepth, maxRecordChars } from '../limits.js';

const codeOf = (character: string) => character.charCodeAt(0);

export const codes = {
  newline: codeOf('\n'),
  space: codeOf(' '),
  quote: codeOf('"'),
  comma: codeOf(','),
  colon: codeOf(':'),
  backslash: codeOf('\\'),
  openArray: codeOf('['),
  closeArray: codeOf(']'),
  openObject: codeOf('{'),
  closeObject: codeOf('}'),
  zero: codeOf('0'),
  nine: codeOf('9'),
};

/** A number holds any integer of this many digits exactly. */
const maxSafeDigits = 15;

/**
 * Finds where one JSON value ends in text that arrives in chunks, and enforces the limits on the way. It follows only
 * strings and brackets: `JSON.parse` judges the rest. After one value has ended, it is ready for the next.
 */
export class JsonScanner {
  /** The line that the scan has reached. Its owner counts the lines between values. */
  line = 1;
  #pending = '';
  #depth = 0;
  #inString = false;
  /** The last chunk ended in a backslash that escapes the first character of the next. */
  #escapesNext = false;
  #digits = 0;
  #hasLongNumber = false;
  readonly #fault: (problem: string) => Error;

  constructor(fault: (problem: string) => Error) {
    this.#fault = fault;
  }

  /** As `skip`, but it keeps the value's text for `take`. */
  collect(text: string, from: number): number {
    const end = this.skip(text, from);
    this.#pending += text.slice(from, end < 0 ? undefined : end);
    if (this.#pending.length <= maxRecordChars) return end;
    throw this.#fault(
      `a record is over ${formatCount(maxRecordChars)} characters long or is never closed. Put one record on a line, or all in one top-level array`,
    );
  }

  /** The value that `collect` has found the end of. */
  take(): unknown {
    const json = this.#pending;
    const hasLongNumber = this.#hasLongNumber;
    this.#pending = '';
    this.#hasLongNumber = false;
    try {
      const value = JSON.parse(json);
      return hasLongNumber ? JSON.parse(quoteLongIntegers(json)) : value;
    } catch {
      // The parser's own message quotes the text, which may hold a token.
      throw this.#fault('the record that starts here is not valid JSON');
    }
  }

  /** As `take`, but it refuses what would not be sent as it was written. A long number at the top is a user id. */
  takeMessage(): unknown {
    const json = this.#pending;
    const message = this.take();
    const loss = lossIn(json, { quotedAtTop: true });
    if (loss) throw this.#fault(loss);
    return message;
  }

  /** The index just past the value, or -1 if it goes on in the next chunk. */
  skip(text: string, from: number): number {
    for (let at = from; at < text.length; at++) {
      if (this.#inString) {
        at = this.#closingQuote(text, at);
        if (at < 0) return -1;
        this.#inString = false;
        if (this.#depth === 0) return at + 1;
        continue;
      }
      const code = text.charCodeAt(at);
      this.#digits = code >= codes.zero && code <= codes.nine ? this.#digits + 1 : 0;
      if (this.#digits > maxSafeDigits) this.#hasLongNumber = true;
      if (code === codes.quote) {
        this.#inString = true;
      } else if (code === codes.openArray || code === codes.openObject) {
        this.#depth++;
        if (this.#depth > maxDepth) throw this.#fault(`the JSON is nested over ${maxDepth} levels deep`);
      } else if (code === codes.closeArray || code === codes.closeObject) {
        if (this.#depth === 0) return at;
        this.#depth--;
        if (this.#depth === 0) return at + 1;
      } else if (this.#depth === 0 && (code <= codes.space || code === codes.comma)) {
        return at;
      } else if (code === codes.newline) {
        this.line++;
      }
    }
    return -1;
  }

  #closingQuote(text: string, from: number): number {
    let start = this.#escapesNext ? from + 1 : from;
    for (;;) {
      const found = text.indexOf('"', start);
      // Each backslash before the quote either escapes it or cancels the one that would.
      let isEscaped = false;
      let before = (found < 0 ? text.length : found) - 1;
      for (; before >= start && text.charCodeAt(before) === codes.backslash; before--) isEscaped = !isEscaped;
      this.#escapesNext = isEscaped && found < 0;
      if (found < 0 || !isEscaped) return found;
      start = found + 1;
    }
  }
}
