import { invalid } from '../../contract/errors.js';
import { maxLineChars } from '../limits.js';
import type { Numbered, ReadOptions } from '../types.js';
import { codes, JsonScanner } from './json-scanner.js';

/** Between records, these start a comment or a code fence that runs to the end of the line. */
const commentMarks = [...'#/`'].map((mark) => mark.charCodeAt(0));

/** The records of NDJSON, of JSON values one after another, or of a JSON array of any length. */
export async function* jsonRecords(
  text: AsyncIterable<string>,
  name: string,
  { messages = false }: ReadOptions,
): AsyncGenerator<Numbered<unknown>> {
  const splitter = new RecordSplitter(name, messages);
  for await (const chunk of text) yield splitter.push(chunk);
  yield splitter.push('\n');
  splitter.end();
}

/**
 * Reads what stands between records, and has a scanner read each record. A record at the top level is numbered by its
 * line, and one in a top-level array by its place.
 */
class RecordSplitter {
  /** What may come next between records. */
  #expects: 'top' | 'item' | 'comma' = 'top';
  #items = 0;
  #commentChars = 0;
  /** The line on which the open record starts. Undefined between records. */
  #startLine: number | undefined;
  readonly #name: string;
  readonly #holdsMessages: boolean;
  readonly #scanner = new JsonScanner((problem) => this.#fault(problem));

  constructor(name: string, holdsMessages: boolean) {
    this.#holdsMessages = holdsMessages;
    this.#name = name;
  }

  push(text: string): Numbered<unknown> {
    const result: Numbered<unknown> = { rows: [], numbers: [] };
    let at = 0;
    while (at < text.length) {
      if (this.#startLine === undefined && !this.#startsRecord(text.charCodeAt(at))) {
        at++;
        continue;
      }
      this.#startLine ??= this.#scanner.line;
      at = this.#scanner.collect(text, at);
      if (at < 0) break;
      result.rows.push(this.#holdsMessages ? this.#scanner.takeMessage() : this.#scanner.take());
      if (this.#expects === 'top') {
        result.numbers.push(this.#startLine);
      } else {
        this.#items++;
        result.numbers.push(this.#items);
        this.#expects = 'comma';
      }
      this.#startLine = undefined;
    }
    return result;
  }

  end(): void {
    if (this.#startLine !== undefined) throw this.#fault('the JSON record is never closed. The file may be cut short');
    if (this.#expects !== 'top') throw this.#fault('the JSON array is never closed. The file may be cut short');
  }

  #startsRecord(code: number): boolean {
    if (code === codes.newline) this.#scanner.line++;
    const inComment = code !== codes.newline && (this.#commentChars > 0 || commentMarks.includes(code));
    this.#commentChars = inComment ? this.#commentChars + 1 : 0;
    if (this.#commentChars > maxLineChars) throw this.#fault('a comment is never closed by a line end');
    if (code <= codes.space || inComment) return false;

    const expects = this.#expects;
    if (code === codes.openArray && expects === 'top') this.#expects = 'item';
    else if (code === codes.closeArray && expects !== 'top') this.#expects = 'top';
    else if (code === codes.comma && expects === 'comma') this.#expects = 'item';
    else if (expects === 'comma' || code === codes.comma || code === codes.closeArray || code === codes.closeObject) {
      throw this.#fault('not valid JSON: a comma or bracket is missing or out of place');
    } else return true;
    return false;
  }

  #fault(problem: string): Error {
    const item = this.#expects === 'top' ? '' : `, item ${this.#items + 1}`;
    return invalid(`${this.#name}, line ${this.#startLine ?? this.#scanner.line}${item}: ${problem}.`);
  }
}
