import { isUtf8 } from 'node:buffer';
import { invalid } from '../contract/errors.js';
import { peekBytes } from './bytes.js';
import { count, maxBlankChars } from './limits.js';

const otherFormats: [magic: string, format: string][] = [
  ['d0cf11e0', 'an old or password-protected Excel workbook'],
  ['50415231', 'a Parquet file'],
  ['4f626a01', 'an Avro file'],
  ['25504446', 'a PDF'],
  ['28b52ffd', 'compressed with zstd'],
  ['fd377a58', 'compressed with xz'],
  ['425a6839', 'compressed with bzip2'],
];

/** Text starts with a byte-order mark or nearly always with ASCII, whose zero bytes give the width and order away. */
const wideEncodings: [start: RegExp, encoding: 'utf-32le' | 'utf-32be' | 'utf-16le' | 'utf-16be'][] = [
  [/^(fffe|(?!00)..00)0000/, 'utf-32le'],
  [/^0000(feff|00(?!00))/, 'utf-32be'],
  [/^(fffe|(?!00)..00)/, 'utf-16le'],
  [/^(feff|00(?!00))/, 'utf-16be'],
];

/** Decodes bytes into chunks of text in which every line ends in `\n`. */
export async function* textOf(bytes: AsyncIterable<Buffer>, name: string): AsyncGenerator<string> {
  let heldReturns = '';
  let blankChars = 0;
  for await (const decoded of peekBytes(bytes, (head, all) => decode(head.toString('hex'), all, name))) {
    if (decoded.includes('\0')) throw invalid(`${name} is not text: it holds zero bytes.`);
    blankChars = /\S/.test(decoded) ? 0 : blankChars + decoded.length;
    if (blankChars > maxBlankChars) {
      throw invalid(`${name} has over ${count(maxBlankChars)} characters of blank lines in a row.`);
    }
    // Joined files have a byte-order mark at each seam, and DOS tools end a file with Ctrl-Z.
    let text = heldReturns + decoded.replaceAll('\ufeff', '').replaceAll('\x1a', '');
    heldReturns = /\r*$/.exec(text.slice(-2))?.[0] ?? '';
    if (text.includes('\r')) text = text.slice(0, text.length - heldReturns.length).replace(/\r\r?\n|\r/g, '\n');
    yield text;
  }
}

async function* decode(headHex: string, bytes: AsyncIterable<Buffer>, name: string): AsyncGenerator<string> {
  const format = otherFormats.find(([magic]) => headHex.startsWith(magic));
  if (format) throw invalid(`${name} is ${format[1]}, which pushpace does not read. Save it as plain CSV or JSON.`);
  const wide = wideEncodings.find(([start]) => start.test(headHex));
  if (wide) {
    const decoder = (await import('iconv-lite')).default.getDecoder(wide[1]);
    for await (const chunk of bytes) yield decoder.write(chunk);
    yield decoder.end() ?? '';
    return;
  }
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of bytes) {
    const joined = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    const end = lastCharacterStart(joined);
    held = Buffer.from(joined.subarray(end));
    yield await decodeNarrow(joined.subarray(0, end));
  }
  yield await decodeNarrow(held);
}

/** Where a UTF-8 sequence that may go on in the next chunk starts. */
function lastCharacterStart(bytes: Buffer): number {
  for (let at = bytes.length - 1; at >= bytes.length - 3 && (bytes[at] ?? 0) >= 0x80; at--) {
    if ((bytes[at] ?? 0) >= 0xc0) return at;
  }
  return bytes.length;
}

/** Lines that are not UTF-8 are windows-1252, as Excel saves CSV. Judging by line keeps joined files right. */
async function decodeNarrow(bytes: Buffer): Promise<string> {
  if (isUtf8(bytes)) return bytes.toString();
  const { default: iconv } = await import('iconv-lite');
  return bytes.toString('latin1').replace(/[^\r\n]+/g, (raw) => {
    const line = Buffer.from(raw, 'latin1');
    return isUtf8(line) ? line.toString() : iconv.decode(line, 'windows-1252');
  });
}

export function countNewlines(text: string): number {
  let newlines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) newlines++;
  return newlines;
}

/** A copy of a slice. V8's slices keep the whole chunk that they were cut from alive. */
export function detach(slice: string): string {
  return slice.length < 13 ? slice : ` ${slice}`.slice(1);
}

/** Text from a file, made fit for an error: quoted, too short to be a whole token, and with no control characters. */
export function quote(text: string): string {
  return `"${text.slice(0, 40).replace(/\p{C}/gu, ' ')}${text.length > 40 ? '…' : ''}"`;
}
