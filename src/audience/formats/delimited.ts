import type Papa from 'papaparse';
import { invalid } from '../../contract/errors.js';
import { formatCount } from '../../text/numbers.js';
import { kindNamed } from '../columns/names.js';
import { looksLikeToken } from '../columns/targets.js';
import { maxLineChars } from '../limits.js';
import type { Numbered, SourceFile } from '../types.js';
import { countNewlines } from './text.js';

const delimiters = [',', '\t', ';', '|'];
const quoteAdvice = 'Export it as CSV, in which a quote inside a cell is written "".';
/** Databases write TSV with no quoting, so a cell such as `"Bob" Smith` can only mean itself. */
const unquotedTsvCell = /(?<=^|\t)"[^"\t\n]+" *[^"\s][^\t\n]*/gm;

/** What a database shell draws between the rows of a table. */
const boxRule = /^[-+=]{3,}$/;

interface Parsed {
  data: string[][];
  errors: { row?: number }[];
  meta: { cursor: number };
}

/** Parses whole lines, leaving a row whose quotes are still open for the next call. */
type Parse = (text: string) => Parsed & { rest: string };

/** The rows of a token list or of delimited text, given its start and all of it. */
export async function* delimitedRows(
  head: string,
  text: AsyncIterable<string>,
  sourceFile: SourceFile,
): AsyncGenerator<Numbered<string[]>> {
  const { name } = sourceFile;
  const stated = /^"?sep=(.)"?[,;\t]*\n/i.exec(head);
  const table = stated || /[,\t;|"]/.test(head) ? await tableParser(head, stated?.[1]) : undefined;
  const parse = table?.parse ?? splitUnquoted;
  sourceFile.delimiter = table?.delimiter;
  let line = 1;
  let pending = '';
  const unclosed = (at: number) =>
    invalid(`${name}, line ${at}: a quote is not closed, or text follows it. ${quoteAdvice}`);
  const swallowed = (at: number) =>
    invalid(`${name}, line ${at}: a quote opens here and takes in the tokens of several lines. ${quoteAdvice}`);

  function linesWithin(cells: string[], at: number): number {
    let newlines = 0;
    for (const cell of cells) {
      const inCell = countNewlines(cell);
      if (inCell > 0 && holdsRows(cell)) throw swallowed(at);
      newlines += inCell;
    }
    return newlines;
  }

  function take(lines: string): Numbered<string[]> {
    const { data: rows, errors, rest } = parse(lines);
    const mayBeMultiline = lines.includes('"');
    const numbers = rows.map((cells) => {
      const first = line++;
      if (mayBeMultiline) line += linesWithin(cells, first);
      return first;
    });
    if (errors[0]) throw unclosed(numbers[errors[0].row ?? 0] ?? line);
    if (stated && numbers[0] === 1) rows[0] = [];
    pending = rest;
    return { rows, numbers };
  }

  for await (const chunk of text) {
    const end = chunk.lastIndexOf('\n') + 1;
    if (end > 0) yield take(pending + chunk.slice(0, end));
    pending += chunk.slice(end);
    if (pending.length > maxLineChars) {
      if (pending.includes('\n')) throw unclosed(line);
      throw invalid(
        `${name}, line ${line} is longer than ${formatCount(maxLineChars)} characters. Put one recipient on a line.`,
      );
    }
  }
  if (pending) yield take(`${pending}\n`);
  if (pending) throw unclosed(line);
}

/** Whether a cell of several lines is really rows that two stray quotes have joined. A note may quote one token. */
function holdsRows(cell: string): boolean {
  const lines = cell.split('\n').map((line) => line.split(/[,\t;|]/));
  const withToken = lines.filter((parts) => parts.some((part) => looksLikeToken(part.trim())));
  return withToken.length > 1 || withToken.some((parts) => parts.length > 1);
}

/** Text with no quotes is only cut up, which is twice as quick. With no delimiter, each line is one cell. */
function splitUnquoted(text: string, delimiter?: string): ReturnType<Parse> {
  const data: string[][] = [];
  let width = 1;
  let start = 0;
  let cut = delimiter === undefined ? -1 : text.indexOf(delimiter);
  for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', start)) {
    const cells = new Array<string>(width);
    let count = 0;
    for (; cut >= 0 && cut < end; cut = text.indexOf(delimiter as string, start)) {
      cells[count++] = text.slice(start, cut);
      start = cut + 1;
    }
    cells[count++] = text.slice(start, end);
    if (count < width) cells.length = count;
    width = count;
    start = end + 1;
    data.push(cells);
  }
  return { data, errors: [], meta: { cursor: start }, rest: text.slice(start) };
}

async function tableParser(head: string, stated: string | undefined): Promise<{ delimiter: string; parse: Parse }> {
  const { default: papa } = await import('papaparse');
  if (stated) return { delimiter: stated, parse: parserFor(papa, stated) };
  const sample = `${head.trimStart().slice(0, 65_536)}\n`;
  const scored = delimiters.map((delimiter) => {
    const parse = parserFor(papa, delimiter);
    return { delimiter, parse, score: scoreOf(parse(sample).data.slice(0, 200), delimiter) };
  });
  return scored.reduce((best, next) => (next.score > best.score ? next : best));
}

/**
 * `Papa.Parser` can stop before an unfinished row and say where, which the documented streaming API cannot. The class
 * is exported but not documented, which is why package.json pins papaparse's exact version.
 */
function parserFor(papa: typeof Papa, delimiter: string): Parse {
  const parser = new papa.Parser({ delimiter, newline: '\n', fastMode: false });
  const escaped = `\\u${delimiter.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const paddedQuote = new RegExp(`[\\n${escaped}] +"|^ +"`);
  // Matching whole quoted cells leaves the spaces inside them alone.
  const quotedCell = new RegExp(`(^|${escaped}) *("[^"]*(?:""[^"]*)*"?)`, 'gm');
  const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;
  return (given) => {
    if (!given.includes('"')) return splitUnquoted(given, delimiter);
    const raw = delimiter === '\t' ? given.replace(unquotedTsvCell, quoted) : given;
    const text = paddedQuote.test(raw) ? raw.replace(quotedCell, '$1$2') : raw;
    const parsed: Parsed = parser.parse(text, 0, true);
    return { ...parsed, rest: text.slice(parsed.meta.cursor) };
  };
}

/** The right delimiter sets tokens and their heading free as whole cells. Failing that, it gives rows of one width. */
function scoreOf(lines: string[][], delimiter: string): number {
  const rows = lines.filter((cells) => !boxRule.test(cells.join('')));
  const withTarget = rows.filter((cells) => cells.some((cell) => looksLikeToken(cell.trim()) || kindNamed(cell)));
  // User ids such as `auth0|17` have a bar, so that alone parts cells only below a header.
  const firstSplit = rows.find((cells) => cells.length > 1) ?? [];
  if (delimiter === '|' && withTarget.length === 0 && firstSplit.some((cell) => /\d/.test(cell))) return 0;
  const even = rows.filter((cells, at) => cells.length > 1 && cells.length === (rows[at - 1] ?? cells).length);
  return withTarget.length * 1000 + even.length;
}
