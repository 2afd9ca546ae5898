import { invalid } from '../../contract/errors.js';
import { quoteCell as quote } from '../../message/cells/cells.js';
import { formatCount } from '../../text/numbers.js';
import { maxBlankChars } from '../limits.js';
import { peekBytes } from './bytes.js';

const otherFormats: [magic: string, format: string][] = [
  ['d0cf11e0', 'an old or password-protected Excel workbook'],
  ['4f626a01', 'an Avro file'],
  ['25504446', 'a PDF'],
  ['28b52ffd', 'compressed with zstd'],
  ['fd377a58', 'compressed with xz'],
  ['425a6839', 'compressed with bzip2'],
];

const byteOrderMarks: [mark: string, encoding: string][] = [
  ['efbbbf', 'utf-8'],
  ['fffe0000', 'utf-32le'],
  ['0000feff', 'utf-32be'],
  ['fffe', 'utf-16le'],
  ['feff', 'utf-16be'],
];

/** What a decoder puts in place of bytes that are not text in its encoding. */
export const replacementCharacter = '\ufffd';

export const isUtf8Name = (encoding: string) => /^utf-?8$/i.test(encoding);

/** Decodes bytes into chunks of text in which every line ends in `\n`. A byte-order mark overrides `encoding`. */
export async function* textOf(bytes: AsyncIterable<Buffer>, name: string, encoding = 'utf-8'): AsyncGenerator<string> {
  // A chunk may end between the CR and the LF of a line end. Some Windows tools write CR CR LF.
  let heldReturns = '';
  let blankChars = 0;
  for await (const decoded of peekBytes(bytes, (head, all) => decode(head.toString('hex'), all, name, encoding))) {
    if (decoded.includes('\0')) {
      throw invalid(`${name} holds zero bytes, so it is not text. If it is UTF-16, add \`encoding: utf-16le\`.`);
    }
    blankChars = /\S/.test(decoded) ? 0 : blankChars + decoded.length;
    if (blankChars > maxBlankChars) {
      throw invalid(`${name} has over ${formatCount(maxBlankChars)} characters of blank lines in a row.`);
    }
    // Joined files have a byte-order mark at each seam, and DOS tools end a file with Ctrl-Z.
    let text = heldReturns + decoded.replaceAll('\ufeff', '').replaceAll('\x1a', '');
    heldReturns = /\r*$/.exec(text.slice(-2))?.[0] ?? '';
    if (text.includes('\r')) text = text.slice(0, text.length - heldReturns.length).replace(/\r\r?\n|\r/g, '\n');
    yield text;
  }
}

async function decoderFor(encoding: string): Promise<{ write(bytes: Buffer): string; end(): string | undefined }> {
  if (isUtf8Name(encoding)) {
    const decoder = new TextDecoder();
    return { write: (bytes) => decoder.decode(bytes, { stream: true }), end: () => decoder.decode() };
  }
  const { default: iconv } = await import('iconv-lite');
  // The library also has codecs that turn bytes into digits, which are no encodings of text.
  if (iconv.encodingExists(encoding) && !/^(hex|base64)$/i.test(encoding)) return iconv.getDecoder(encoding);
  throw invalid(`encoding: ${quote(encoding)} is not an encoding such as windows-1252, big5, gbk or shift_jis`, {
    option: 'encoding',
  });
}

async function* decode(headHex: string, bytes: AsyncIterable<Buffer>, name: string, encoding: string) {
  const [, format] = otherFormats.find(([magic]) => headHex.startsWith(magic)) ?? [];
  if (format) throw invalid(`${name} is ${format}, which pushpace does not read. Save it as plain CSV or JSON.`);
  const [, marked] = byteOrderMarks.find(([mark]) => headHex.startsWith(mark)) ?? [];
  const decoder = await decoderFor(marked ?? encoding);
  for await (const chunk of bytes) yield decoder.write(chunk);
  yield decoder.end() ?? '';
}

export function countNewlines(text: string): number {
  let newlines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) newlines++;
  return newlines;
}

export { quote };
