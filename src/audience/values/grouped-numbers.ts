// A cell such as 2.300 is a plain decimal, unless its file comes from a spreadsheet that groups thousands with a point.
// Only the reader can see signs of that, and only the message and the filters know whether the cell is used as a number.
// So the reader marks the rows that are ambiguous, and whoever uses a marked row asks `refuseIfUsedAsNumber`.
import { invalid } from '../../contract/errors.js';
import type { Fields } from '../../message/recipient.js';
import { quote } from '../formats/text.js';

/** The key in a row's fields that lists its ambiguous cells. */
export const ambiguousField = '$doubtful';

const groupedOrDecimal = /^[-+]?[1-9]\d{0,2}\.\d{3}$/;
const surelyPointDecimal = /^[-+]?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+)$/;
const surelyCommaDecimal = /^[-+]?(\d[\d.]*,\d{1,2}|\d{1,3}(\.\d{3}){2,})$/;

/** The columns in which a point may group thousands. Spreadsheets with a decimal comma separate cells by semicolons. */
export function ambiguousColumns(sample: string[][], width: number, delimiter: string | undefined): number[] {
  if (delimiter === undefined) return [];
  return Array.from({ length: width }, (_, at) => at).filter((at) => {
    const has = (pattern: RegExp) => sample.some((cells) => pattern.test(cells[at] ?? ''));
    return (delimiter === ';' || has(surelyCommaDecimal)) && !has(surelyPointDecimal);
  });
}

export function ambiguousCellsIn(cells: string[], columns: number[]): string[] | undefined {
  const ambiguousCells = columns.map((at) => (cells[at] ?? '').trim()).filter((cell) => groupedOrDecimal.test(cell));
  return ambiguousCells.length > 0 ? ambiguousCells : undefined;
}

/**
 * Throws if `use` reads one of the row's ambiguous cells as a number. It finds out by trying the cell with a comma in
 * place of its point, which is ambiguous in any file.
 */
export function refuseIfUsedAsNumber(fields: Fields, use: (fields: Fields) => void): void {
  const ambiguousCells = fields[ambiguousField] as string[];
  use(fields);
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value !== 'string' || !ambiguousCells.includes(value)) continue;
    try {
      use({ ...fields, [name]: value.replace('.', ',') });
    } catch {
      const readings = `${value.replace('.', '')} or ${Number(value)}`;
      throw invalid(
        `in the column ${quote(name)}, ${quote(value)} could be ${readings}; export it with no thousands separators.`,
      );
    }
  }
}
