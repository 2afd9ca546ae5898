import { invalid } from '../contract/errors.js';
import { count, maxDepth, maxLineChars, maxRecordChars } from './limits.js';
import type { Numbered } from './types.js';

const [newline, space, quoteMark, comma, backslash] = [10, 32, 34, 44, 92];
const [openArray, closeArray, openObject, closeObject] = [91, 93, 123, 125];
/** Between records, these start a comment or a code fence that runs to the end of the line. */
const commentMarks = [...'#/`'].map((mark) => mark.charCodeAt(0));

/** The records of NDJSON, of JSON values one after another, or of a JSON array of any length. */
export async function* jsonRecords(text: AsyncIterable<string>, name: string): AsyncGenerator<Numbered<unknown>> {
  const splitter = new RecordSplitter(name);
  for await (const chunk of text) yield splitter.push(chunk);
  yield splitter.push('\n');
  splitter.end();
}

/** Finds where each record ends and enforces the limits on the way. `JSON.parse` judges what is inside a record. */
class RecordSplitter {
  /** What may come next between records. */
  #expects: 'top' | 'first-item' | 'item' | 'comma' = 'top';
  #line = 1;
  #items = 0;
  #commentChars = 0;
  /** The line on which the open record starts, or 0 between records. */
  #startLine = 0;
  #pending = '';
  #depth = 0;
  #inString = false;
  #escaped = false;
  #digits = 0;
  #hasLongNumber = false;
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  push(text: string): Numbered<unknown> {
    const result: Numbered<unknown> = { rows: [], numbers: [] };
    let at = 0;
    while (at < text.length) {
      if (this.#startLine === 0 && !this.#startsRecord(text.charCodeAt(at))) {
        at++;
        continue;
      }
      const end = this.#findEnd(text, at);
      this.#pending += text.slice(at, end < 0 ? undefined : end);
      if (this.#pending.length > maxRecordChars) {
        throw this.#fault(
          `a record is over ${count(maxRecordChars)} characters long or is never closed. Put one record on a line, or all in one top-level array`,
        );
      }
      if (end < 0) break;
      result.rows.push(this.#parse());
      result.numbers.push(this.#expects === 'top' ? this.#startLine : ++this.#items);
      if (this.#expects !== 'top') this.#expects = 'comma';
      this.#startLine = 0;
      this.#pending = '';
      at = end;
    }
    return result;
  }

  end(): void {
    if (this.#startLine > 0) throw this.#fault('the JSON record is never closed. The file may be cut short');
    if (this.#expects !== 'top') throw this.#fault('the JSON array is never closed. The file may be cut short');
  }

  #startsRecord(code: number): boolean {
    const expects = this.#expects;
    if (code === newline) this.#line++;
    const inComment = code !== newline && (this.#commentChars > 0 || commentMarks.includes(code));
    this.#commentChars = inComment ? this.#commentChars + 1 : 0;
    if (this.#commentChars > maxLineChars) throw this.#fault('a comment is never closed by a line end');
    if (code <= space || inComment) return false;
    if (code === openArray && expects === 'top') this.#expects = 'first-item';
    else if (code === closeArray && expects !== 'top') this.#expects = 'top';
    else if (code === comma && expects === 'comma') this.#expects = 'item';
    else if (expects === 'comma' || code === comma || code === closeArray || code === closeObject) {
      throw this.#fault('not valid JSON: a comma or bracket is missing or out of place');
    } else this.#startLine = this.#line;
    return this.#startLine > 0;
  }

  /** The index just past the open record, or -1 if it goes on in the next chunk. */
  #findEnd(text: string, from: number): number {
    for (let at = from; at < text.length; at++) {
      if (this.#inString) {
        at = this.#closingQuote(text, at);
        if (at < 0) return -1;
        this.#inString = false;
        if (this.#depth === 0) return at + 1;
        continue;
      }
      const code = text.charCodeAt(at);
      this.#digits = code >= 48 && code <= 57 ? this.#digits + 1 : 0;
      if (this.#digits > 15) this.#hasLongNumber = true;
      if (code === quoteMark) this.#inString = true;
      else if (code === openArray || code === openObject) {
        if (++this.#depth > maxDepth) throw this.#fault(`the JSON is nested over ${maxDepth} levels deep`);
      } else if (code === closeArray || code === closeObject) {
        if (this.#depth === 0) return at;
        if (--this.#depth === 0) return at + 1;
      } else if (this.#depth === 0 && (code <= space || code === comma)) return at;
      else if (code === newline) this.#line++;
    }
    return -1;
  }

  #closingQuote(text: string, from: number): number {
    let start = this.#escaped ? from + 1 : from;
    for (;;) {
      const found = text.indexOf('"', start);
      const end = found < 0 ? text.length : found;
      let run = end;
      while (run > start && text.charCodeAt(run - 1) === backslash) run--;
      const escaped = (end - run) % 2 === 1;
      this.#escaped = escaped && found < 0;
      if (found < 0 || !escaped) return found;
      start = found + 1;
    }
  }

  #parse(): unknown {
    try {
      const value = JSON.parse(this.#pending);
      return this.#hasLongNumber ? JSON.parse(quoteLongIntegers(this.#pending)) : value;
    } catch {
      // The parser's own message quotes the text, which may hold a token.
      throw this.#fault('the record that starts here is not valid JSON');
    } finally {
      this.#hasLongNumber = false;
    }
  }

  #fault(problem: string): Error {
    const item = this.#expects === 'top' ? '' : `, item ${this.#items + 1}`;
    return invalid(`${this.#name}, line ${this.#startLine || this.#line}${item}: ${problem}.`);
  }
}

/** 64-bit ids would lose their last digits as numbers. */
function quoteLongIntegers(json: string): string {
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (part) =>
    /^-?\d+$/.test(part) && !Number.isSafeInteger(Number(part)) ? `"${part}"` : part,
  );
}
