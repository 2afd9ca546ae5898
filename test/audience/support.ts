import { createHash } from 'node:crypto';
import { strToU8, zipSync } from 'fflate';
import { type AudienceSource, type ReadOptions, readAudience } from '../../src/audience/index.js';
import { recipientsOf } from '../../src/message/batch.js';

/** A made-up token in the shape of a real one, 163 characters long. */
export function token(seed: number): string {
  const text = createHash('shake256', { outputLength: 120 }).update(String(seed)).digest('base64url');
  return `c${text.slice(0, 21)}:APA91b${text.slice(21, 155)}`;
}

export const [A, B, C] = [1, 2, 3].map(token);
export const fid = 'dQ7xK2mPz0aB3cD4eF5gH6';

export async function collect(source: AudienceSource, options: ReadOptions = {}) {
  const recipients = [];
  for await (const batch of readAudience(source, options).batches) recipients.push(...recipientsOf(batch));
  return recipients;
}

export function read(content: string | Uint8Array, options: ReadOptions = {}, chunkBytes = Number.POSITIVE_INFINITY) {
  const all = Buffer.from(content);
  async function* bytes() {
    for (let at = 0; at < all.length; at += chunkBytes) yield all.subarray(at, at + chunkBytes);
  }
  return collect({ name: 'input', bytes: bytes() }, options);
}

/** Each row's target, or its reason for being skipped. */
export async function targets(content: string | Uint8Array, options: ReadOptions = {}) {
  return (await read(content, options)).map(({ target, skip }) => skip ?? target);
}

export function sheetXml(rows: (string | number)[][]): string {
  const cell = (value: string | number, at: string) =>
    typeof value === 'number'
      ? `<c r="${at}"><v>${value}</v></c>`
      : `<c r="${at}" t="inlineStr"><is><t>${value}</t></is></c>`;
  const cells = (row: (string | number)[], y: number) => row.map((value, x) => cell(value, `${'ABCDEF'[x]}${y}`));
  return rows.map((row, y) => (row.length ? `<row r="${y + 1}">${cells(row, y + 1).join('')}</row>` : '')).join('');
}

/** A sheet that is null is a chart. */
export function workbook(sheets: Record<string, string | null>): Uint8Array {
  const kindOf = (xml: string | null) => (xml === null ? 'chartsheet' : 'worksheet');
  const base = 'http://schemas.openxmlformats.org';
  const relation = `${base}/officeDocument/2006/relationships`;
  const main = `xmlns="${base}/spreadsheetml/2006/main" xmlns:r="${relation}"`;
  const each = (part: (name: string, n: number) => string) =>
    Object.keys(sheets)
      .map((name, at) => part(name, at + 1))
      .join('');
  const links = (xml: string) => `<Relationships xmlns="${base}/package/2006/relationships">${xml}</Relationships>`;
  const files: Record<string, string> = {
    'xl/workbook.xml': `<workbook ${main}><sheets>${each((name, n) => `<sheet name="${name}" sheetId="${n}" r:id="r${n}"/>`)}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': links(
      each(
        (name, n) =>
          `<Relationship Id="r${n}" Type="${relation}/${kindOf(sheets[name])}" Target="${kindOf(sheets[name])}s/sheet${n}.xml"/>`,
      ),
    ),
  };
  Object.values(sheets).forEach((xml, at) => {
    files[`xl/${kindOf(xml)}s/sheet${at + 1}.xml`] =
      xml === null ? `<chartsheet ${main}/>` : `<worksheet ${main}><sheetData>${xml}</sheetData></worksheet>`;
  });
  return zipSync(Object.fromEntries(Object.entries(files).map(([name, xml]) => [name, strToU8(xml)])), { level: 1 });
}
