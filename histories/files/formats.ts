// The same records, written as each of the formats that docs/audiences.md lists.
import { gzipSync } from 'node:zlib';
import { strToU8, zipSync } from 'fflate';
import { parquetWriteBuffer } from 'hyparquet-writer';

/** A table takes only flat ones. All have the same fields, and a value that is missing is null. */
export type Records = Record<string, unknown>[];

const columnsOf = ([first = {}]: Records) => Object.keys(first);
const cellsOf = (records: Records) => [
  columnsOf(records),
  ...records.map((record) => Object.values(record).map((value) => String(value ?? ''))),
];

const delimited = (records: Records, separator: string, lineEnd = '\n', quote = '') =>
  cellsOf(records)
    .map((cells) => cells.map((cell) => quote + cell + quote).join(separator) + lineEnd)
    .join('');

const ndjson = (records: Records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

function parquet(records: Records): Uint8Array {
  const columnData = columnsOf(records).map((name) => ({
    name,
    type: 'STRING' as const,
    data: records.map((record) => (record[name] === null ? null : String(record[name]))),
  }));
  return new Uint8Array(parquetWriteBuffer({ columnData }));
}

function xlsx(records: Records): Uint8Array {
  const base = 'http://schemas.openxmlformats.org';
  const relation = `${base}/officeDocument/2006/relationships`;
  const namespaces = `xmlns="${base}/spreadsheetml/2006/main" xmlns:r="${relation}"`;
  const cell = (text: string, place: string) => text && `<c r="${place}" t="inlineStr"><is><t>${text}</t></is></c>`;
  const rows = cellsOf(records).map(
    (cells, y) => `<row r="${y + 1}">${cells.map((text, x) => cell(text, `${'ABCDEFGH'[x]}${y + 1}`)).join('')}</row>`,
  );
  const parts = {
    'xl/workbook.xml': `<workbook ${namespaces}><sheets><sheet name="Export" sheetId="1" r:id="r1"/></sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships xmlns="${base}/package/2006/relationships"><Relationship Id="r1" Type="${relation}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`,
    'xl/worksheets/sheet1.xml': `<worksheet ${namespaces}><sheetData>${rows.join('')}</sheetData></worksheet>`,
  };
  // Stored as they are, since inflating would take a thread and real time.
  return zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)])), { level: 0 });
}

/** By the end of a file's name. */
export const nestingFormats = {
  ndjson,
  'ndjson.gz': (records: Records) => gzipSync(ndjson(records)),
  json: (records: Records) => JSON.stringify(records, null, 1),
};

export const formats = {
  ...nestingFormats,
  csv: (records: Records) => delimited(records, ','),
  'csv.gz': (records: Records) => gzipSync(delimited(records, ',', '\n', '"')),
  'excel.csv': (records: Records) => `\ufeff${delimited(records, ';', '\r\n')}`,
  'utf-16.txt': (records: Records) => Buffer.from(`\ufeff${delimited(records, '\t', '\r\n')}`, 'utf16le'),
  tsv: (records: Records) => delimited(records, '\t'),
  parquet,
  xlsx,
} satisfies Record<string, (records: Records) => string | Uint8Array>;

export type Format = keyof typeof formats;
