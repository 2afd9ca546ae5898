import { indexOfName, kindNamed, plain, usualNames } from '../columns/names.js';
import { knownAs, looksLikeFid, looksLikeToken } from '../columns/targets.js';

const maxTitleRows = 50;
const tokensHeading = /^[a-z_ ]*tokens?$/i;

export function filledCells(cells: string[]): number {
  return cells.reduce((sum, cell) => sum + (cell.trim() ? 1 : 0), 0);
}

/** Which of a table's first rows is its header, or -1 if it has none. Any rows above it are titles. */
export function findHeader(rows: string[][], column: string | undefined): number {
  const firstTarget = rows.findIndex((cells) => cells.some(looksLikeToken));
  const above = rows.slice(0, firstTarget < 0 ? maxTitleRows : firstTarget);
  const byName = column !== undefined && !/^\d+$/.test(column);
  const tests: ((cells: string[]) => boolean)[] = [
    (cells) => byName && indexOfName(cells, column) >= 0,
    (cells) => cells.some((cell) => isWord(cell) && ['token', 'fid', 'device'].includes(kindNamed(cell) ?? '')),
    (cells) => cells.some((cell) => isWord(cell) && kindNamed(cell) !== undefined),
  ];
  const widest = (candidates: string[][]) =>
    candidates.reduce<string[]>((best, cells) => (filledCells(cells) > filledCells(best) ? cells : best), []);
  const targetRow = rows[firstTarget];
  const labelled = targetRow ? above.filter((cells) => labels(cells, targetRow)).reverse() : [];
  for (const test of tests) {
    const named = widest(above.filter(test));
    // A title such as "Tokens" may stand above a header that has no usual name.
    if (
      filledCells(named) === 1 &&
      filledCells(widest(labelled)) > 1 &&
      rows.indexOf(widest(labelled)) > rows.indexOf(named)
    ) {
      continue;
    }
    if (named.length > 0) return rows.indexOf(named);
  }
  if (targetRow) return rows.indexOf(widest(labelled));

  const first = widest(above);
  const isHeader =
    filledCells(first) > 1
      ? first.every((cell) => !/\d/.test(cell) && !looksLikeFid(cell))
      : first.some((cell) => tokensHeading.test(cell) || indexOfName([...usualNames.id, 'email'], cell) >= 0);
  return isHeader ? rows.indexOf(first) : -1;
}

const listHeadings = [...usualNames.id, 'who', 'email'];

/**
 * The same for a list of people, in which any word may be someone's id. So only a known heading makes a header of a
 * lone cell, and only several words make a title.
 */
export function findListHeader(rows: string[][], column: string | undefined): number {
  const headings = column === undefined ? listHeadings : [column, ...listHeadings];
  const isHeading = (cell: string) =>
    isWord(cell) && (indexOfName(headings, cell) >= 0 || kindNamed(cell) !== undefined || tokensHeading.test(cell));
  const isList = rows.every((cells) => filledCells(cells) <= 1);
  for (const [at, cells] of rows.slice(0, maxTitleRows).entries()) {
    if (cells.some(looksLikeToken)) break;
    if (cells.some(isHeading) && (isList || filledCells(cells) > 1)) return at;
    if (isList ? !cells.some((cell) => /\s/.test(cell)) : filledCells(cells) > 1) break;
  }
  return isList ? -1 : findHeader(rows, column);
}

/** If a row is the header again, where it has each of the header's columns. */
export function headerOrder(header: string[], cells: string[]): number[] | undefined {
  if (filledCells(cells) !== filledCells(header)) return undefined;
  if (header.every((name, at) => name === (cells[at] ?? '').trim())) return header.map((_, at) => at);
  const places = new Map(cells.map((cell, at) => [plain(cell), at]));
  const order = header.map((name, at) => (name ? (places.get(plain(name)) ?? -1) : at));
  return order.includes(-1) ? undefined : order;
}

/** The rows below a header, without its repeats, up to one that puts the columns in another order. */
export function firstShard(header: string[], rows: string[][]): string[][] {
  const body: string[][] = [];
  for (const cells of rows) {
    const order = cells.some(looksLikeToken) ? undefined : headerOrder(header, cells);
    if (!order) body.push(cells);
    else if (order.some((from, at) => from !== at)) break;
  }
  return body;
}

/** Not a value such as an address, whose last dotted part could pass for a name. */
function isWord(cell: string): boolean {
  return !/[@/]/.test(cell);
}

/** Whether a row has a label where a later row has its token, rather than a missing, foreign or made-up token. */
function labels(cells: string[], targetRow: string[]): boolean {
  const label = cells[targetRow.findIndex(looksLikeToken)] ?? '';
  if (knownAs(label) || looksLikeFid(label)) return false;
  if (targetRow.length === 1) return /^[\p{L}\p{M}_.]+$|\s/u.test(label);
  return /\p{L}/u.test(label) && !cells.some((cell) => /^-?[\d.]+$/.test(cell));
}
