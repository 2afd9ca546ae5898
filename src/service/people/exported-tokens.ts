import { unguardFormulas } from '../../text/safe-text.js';

/** A line of the export ends in its time. Its cells are parted by commas, or by tabs once it has been in a spreadsheet. */
const tableLine = /([,\t])\d{4}-\d\d-\d\dT[\d:.]+Z$/;
const jsonLine = /^\{"target":("(?:[^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*")/u;

/**
 * The tokens that are meant by some lines, each of which is a token or a line of the export of dead tokens. A malformed
 * token can look like anything, so each line also stands for itself.
 */
export async function tokensMeantBy(lines: readonly string[]): Promise<string[]> {
  const { default: papa } = await import('papaparse');
  const tokens = new Set(lines);
  for (const line of lines) {
    const [, quoted] = jsonLine.exec(line) ?? [];
    if (quoted) tokens.add(JSON.parse(quoted));
    const [, delimiter] = tableLine.exec(line) ?? [];
    const firstCell = delimiter && papa.parse<string[]>(line, { delimiter }).data[0]?.[0];
    if (firstCell) tokens.add(unguardFormulas(firstCell));
  }
  return [...tokens];
}
