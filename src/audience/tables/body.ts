// Takes out of a table's rows what is not data: blank lines, titles, and the headers of shards that have been joined.
import { invalid } from '../../contract/errors.js';
import { formatCount } from '../../text/numbers.js';
import { plain } from '../columns/names.js';
import { looksLikeFid, looksLikeToken, minTokenChars } from '../columns/targets.js';
import { maxBlankRows, maxColumns } from '../limits.js';
import type { Numbered, Rows, SourceFile } from '../types.js';
import { filledCells, headerOrder } from './header.js';
import type { Layout } from './layout.js';

const hyphenCode = '-'.charCodeAt(0);

/** Empty rows, comments, code fences, and the rules and row counts that database shells print. */
function isBlank(cells: string[]): boolean {
  const first = cells[0] ?? '';
  // Most rows start with a token, and need no pattern. Spaces, `#`, `(`, `+` and `-` are the codes up to the hyphen.
  if (first.length >= minTokenChars && first.charCodeAt(0) > hyphenCode) return false;
  if (cells.length === 1) return /^\s*(# .*|#|```\w*|[-+=]{3,}|\(\d+ rows?\)\s*)?$/.test(first);
  return cells.every((cell) => cell.trim() === '');
}

export async function* withoutBlanks(chunks: Rows, sourceFile: SourceFile): Rows {
  let blankRows = 0;
  for await (const chunk of chunks) {
    const kept = filterRows(chunk, (cells, row) => {
      if (cells.length > maxColumns)
        throw invalid(`${sourceFile.name}, row ${row} has over ${formatCount(maxColumns)} columns.`);
      blankRows = isBlank(cells) ? blankRows + 1 : 0;
      if (blankRows > maxBlankRows) {
        throw invalid(`${sourceFile.name} has over ${formatCount(maxBlankRows)} blank lines in a row.`);
      }
      return blankRows === 0;
    });
    if (kept.rows.length > 0) yield kept;
  }
}

/** Moves the rows that it keeps to the front of the chunk, which nearly always means moving none. */
function filterRows(chunk: Numbered<string[]>, keep: (cells: string[], row: number) => boolean): Numbered<string[]> {
  const { rows, numbers } = chunk;
  let kept = 0;
  for (let at = 0; at < rows.length; at++) {
    if (!keep(rows[at] as string[], numbers[at] as number)) continue;
    rows[kept] = rows[at] as string[];
    numbers[kept++] = numbers[at] as number;
  }
  rows.length = kept;
  numbers.length = kept;
  return chunk;
}

/**
 * When a shard lacks its last line end, the next shard's header is glued onto its last row. Makes the function that
 * takes it off again, and returns whether it did. With several columns, the rest of the header shows that this has happened. With one, a token may
 * end in the heading's letters by chance, and is then told by its being as long as the file's other tokens.
 */
function gluedHeaderRemover(header: string[], sample: string[][]): (cells: string[]) => boolean {
  const [first = '', ...rest] = header;
  const last = rest.length;
  const otherLengths = new Set(sample.flatMap(([cell = '']) => (cell.endsWith(first) ? [] : cell.length)));

  function isGlued(cells: string[]): boolean {
    const cell = cells[cells.length - 1 - rest.length];
    if (first === '' || !cell?.endsWith(first)) return false;
    if (last > 0) return cells.length > 2 * last && rest.every((name, at) => name === cells.at(at - last)?.trim());
    const target = withoutHeading(cell);
    return !otherLengths.has(cell.length) && (looksLikeToken(target) || looksLikeFid(target));
  }

  /** If both cells were quoted, the two quotes between them have been read as one. */
  function withoutHeading(cell: string): string {
    return cell.slice(0, -first.length).replace(/"$/, '');
  }

  return (cells) => {
    let wasGlued = false;
    // A shard with no rows adds a header of its own.
    while (isGlued(cells)) {
      cells.length -= rest.length;
      cells.push(withoutHeading(cells.pop() as string));
      wasGlued = true;
    }
    return wasGlued;
  };
}

/** The rows below the header, without the headers of joined shards, and all in the first header's column order. */
export async function* bodyOf(chunks: Rows, layout: Layout, sample: string[][], sourceFile: SourceFile): Rows {
  const { names, header, targets } = layout;
  if (!header) return yield* chunks;
  const index = targets[0]?.index ?? 0;
  const heading = names[index] ?? '';
  const plainHeading = plain(heading);
  const isHeading = (cell: string) => cell.trim().length === heading.length && plain(cell) === plainHeading;
  const removeGluedHeader = gluedHeaderRemover(header.cells, sample);
  /** Where the current shard has each of the first one's columns, if that differs. */
  let order: number[] | undefined;

  const keep = (cells: string[], row: number): boolean => {
    if (row <= header.row) return false;
    const target = cells[order?.[index] ?? index] ?? '';
    if (target.length < minTokenChars && cells.some(isHeading)) {
      const again = headerOrder(header.cells, cells);
      if (again) {
        order = again.every((from, at) => from === at) ? undefined : again;
        return false;
      }
      if (isHeading(target) && filledCells(cells) > 1) {
        throw invalid(
          `${sourceFile.name}, line ${row} is a header with other columns. Give the parts as separate files.`,
        );
      }
    }
    const hadHeader = (names.length === 1 || cells.length > names.length) && removeGluedHeader(cells);
    if (cells.length > names.length && filledCells(cells.slice(names.length)) > 0) {
      throw invalid(
        `${sourceFile.name}, line ${row} has ${cells.length} cells, but the header has ${names.length}. Put quotes around a cell that holds the delimiter.`,
      );
    }
    if (order) cells.splice(0, cells.length, ...order.map((from) => cells[from] ?? ''));
    if (hadHeader) order = undefined;
    return true;
  };
  for await (const chunk of chunks) yield filterRows(chunk, keep);
}
