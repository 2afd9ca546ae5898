import { Unzip, UnzipInflate } from 'fflate';
import readWorkbook from 'read-excel-file/node';
import { invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import { maxBatchRows } from '../../message/batch.js';
import { formatCount } from '../../text/numbers.js';
import { kindNamed, listNames } from '../columns/names.js';
import { looksLikeToken } from '../columns/targets.js';
import { maxWorkbookBytes, maxWorkbookCells } from '../limits.js';
import type { Numbered } from '../types.js';

/** Deflate expands a thousandfold at most, so a step this small overshoots the limit by little. */
const inflateStepBytes = 8192;
const excelDigits = 15;

/** The rows of the one sheet in a workbook that holds targets. */
export async function* sheetRows(bytes: AsyncIterable<Buffer>, name: string): AsyncGenerator<Numbered<string[]>> {
  // A sheet that is only a chart has no data at all.
  const sheets = (await sheetsOf(bytes, name)).filter(({ data }) => data?.length > 0);
  const having = (test: (cell: string) => unknown) =>
    sheets.filter(({ data }) => data.slice(0, 1000).some((row) => row.some((cell) => test(cellText(cell).trim()))));
  const candidates = [having(looksLikeToken), having(kindNamed), sheets].find((list) => list.length > 0) ?? [];
  if (candidates.length > 1) {
    const names = listNames(candidates.map(({ sheet }) => sheet));
    throw invalid(
      `${name}: more than one sheet could hold the audience: ${names}. Save the right one as its own file.`,
    );
  }
  const data = candidates[0]?.data ?? [];
  for (let start = 0; start < data.length; start += maxBatchRows) {
    const rows = data.slice(start, start + maxBatchRows).map((row) => row.map(cellText));
    yield { rows, numbers: rows.map((_, at) => start + at + 1) };
  }
}

function cellText(cell: unknown): string {
  if (!(cell instanceof Date)) return String(cell ?? '');
  return Number.isNaN(cell.getTime()) ? '' : cell.toISOString().replace(/(T00:00:00)?\.\d+Z$/, '');
}

/**
 * Long ids stay text, and fractions lose the binary noise that Excel stores but never shows. A number with more digits
 * than Excel keeps is written as Excel shows it, so that an id that it has rounded is known for one.
 */
function numberText(stored: string): string {
  if (/^-?\d+$/.test(stored)) return stored;
  const value = Number(Number(stored).toPrecision(excelDigits));
  return Math.abs(value) < 10 ** excelDigits ? String(value) : value.toExponential().toUpperCase();
}

async function sheetsOf(bytes: AsyncIterable<Buffer>, name: string) {
  try {
    return await readWorkbook(await measured(bytes, name), { parseNumber: numberText });
  } catch (cause) {
    if (cause instanceof PushpaceError) throw cause;
    throw invalid(
      `${name} is a zip file but not a readable xlsx workbook (${messageOf(cause)}). Unzip it, or save it as CSV.`,
      {
        cause,
      },
    );
  }
}

/** Collects a workbook while measuring what opening it would take. The sizes that a zip file states may be false. */
async function measured(bytes: AsyncIterable<Buffer>, name: string): Promise<Buffer> {
  let packedBytes = 0;
  let unpackedBytes = 0;
  let cells = 0;
  const unzip = new Unzip((entry) => {
    if (!/\.(xml|rels)$/.test(entry.name)) return;
    let rows = 0;
    let filledRows = 0;
    let columns = 1;
    /** The end of the last piece of XML, in which a cell's reference may have been cut. */
    let tail = '';
    // A row with no cell costs about as much as three cells.
    const size = () => 3 * rows + filledRows * (columns - 1);
    entry.ondata = (error, data) => {
      if (error) throw error;
      unpackedBytes += data.length;
      const xml = tail + Buffer.from(data.buffer, data.byteOffset, data.length).toString('latin1');
      tail = xml.slice(-40);
      // One far-off cell makes the reader fill in the whole grid up to it.
      cells -= size();
      for (const [, letters = '', digits] of xml.matchAll(/\sr\s*=\s*["']([A-Z]*)(\d+)/g)) {
        rows = Math.max(rows, Number(digits));
        if (letters) filledRows = Math.max(filledRows, Number(digits));
        columns = Math.max(columns, columnNumber(letters));
      }
      cells += size();
    };
    entry.start();
  });
  unzip.register(UnzipInflate);
  const chunks: Buffer[] = [];
  for await (const chunk of bytes) {
    chunks.push(chunk);
    packedBytes += chunk.length;
    for (let at = 0; at < chunk.length; at += inflateStepBytes) {
      unzip.push(chunk.subarray(at, at + inflateStepBytes));
      if (Math.max(packedBytes, unpackedBytes) > maxWorkbookBytes || cells > maxWorkbookCells) {
        throw invalid(
          `${name} is too large a workbook: over ${maxWorkbookBytes / 1e6} MB unpacked or ${formatCount(maxWorkbookCells)} cells. Save it as CSV.`,
        );
      }
    }
  }
  unzip.push(new Uint8Array(), true);
  return Buffer.concat(chunks);
}

function columnNumber(letters: string): number {
  return [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0);
}
