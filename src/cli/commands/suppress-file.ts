// Reads whom to suppress from a file: a list, a column of a CSV file, or what `suppress export` wrote.
import { createInterface } from 'node:readline';
import { pipeline, Readable } from 'node:stream';
import papa from 'papaparse';
import { listNames } from '../../audience/columns/names.js';
import { contentOf, openFile, peek } from '../../audience/formats/bytes.js';
import { detach, replacementCharacter, textOf } from '../../audience/formats/text.js';
import { invalid, messageOf } from '../../contract/errors.js';
import * as kinds from '../../contract/kinds.js';
import { isRoundedBySpreadsheet } from '../../message/user-id.js';
import { unguardFormulas } from '../../text/safe-text.js';

/** They are all held, so that the whole file is checked before any is stored. As tokens, this many take about 1 GB. */
const maxNames = 5_000_000;
const usualHeader = /^(who|target|(fcm_?|device_?)?token|fid|(user_?)?id|e-?mail)$/i;

/** `category` is present only in an export, where null stands for everything. */
interface Entry {
  who: unknown;
  category?: unknown;
}

async function* jsonEntries(text: AsyncIterable<string>): AsyncGenerator<Entry | undefined> {
  for await (const line of createInterface({ input: Readable.from(text) }))
    yield line.trim() ? JSON.parse(line) : undefined;
}

/** The first that the first line has. User ids such as `auth0|17` have a bar, so that counts only in a header. */
function delimiterOf(head: string, hasHeader: boolean): string {
  const [line = ''] = head.trimStart().split(/[\r\n]/, 1);
  return (hasHeader ? /[,;\t|]/ : /[,;\t]/).exec(line.trimEnd())?.[0] ?? ',';
}

/** Nothing for a header or a row with no name in it. */
async function* csvEntries(
  text: AsyncIterable<string>,
  delimiter: string,
  column: string | undefined,
): AsyncGenerator<Entry | undefined> {
  // An error on the way reaches the loop below, through the last stream.
  const rows: AsyncIterable<string[]> = pipeline(
    Readable.from(text),
    papa.parse(papa.NODE_STREAM_INPUT, { delimiter }),
    () => {},
  );
  let layout: { who: number; category: number; hasHeader: boolean } | undefined;
  for await (const cells of rows) {
    if (!layout) {
      const header = cells.map((cell) => cell.trim());
      const who = header.indexOf(column ?? 'who');
      if (who < 0 && column !== undefined)
        throw invalid(`it has no column "${column}". The columns are ${listNames(header)}`);
      const category = header[who] === 'who' ? header.indexOf('category') : -1;
      layout = { who: Math.max(who, 0), category, hasHeader: who >= 0 };
      if (layout.hasHeader || (header.length === 1 && usualHeader.test(header.join()))) {
        yield undefined;
        continue;
      }
    }
    if (!layout.hasHeader && cells.length > 1) throw invalid('it has several columns. Name one with --column');
    const who = unguardFormulas(cells[layout.who]?.trim() ?? '');
    yield who
      ? { who: detach(who), category: layout.category < 0 ? undefined : cells[layout.category] || null }
      : undefined;
  }
}

function entriesOf(head: string, text: AsyncIterable<string>, column: string | undefined) {
  const first = head.trimStart()[0];
  if (first === '[') throw invalid('it is a JSON list. Put one target or user id on each line');
  return first === '{' ? jsonEntries(text) : csvEntries(text, delimiterOf(head, column !== undefined), column);
}

function nameOf({ who }: Entry): string {
  if (who === undefined) throw invalid('it has no "who". JSON is read only as `suppress export` writes it');
  const name = kinds.who.read(who);
  if (name.includes(replacementCharacter)) throw invalid('it is not UTF-8 text. Save it as UTF-8');
  if (isRoundedBySpreadsheet(name))
    throw invalid(`${name} is an id that a spreadsheet has rounded. Export the ids as text`);
  return name;
}

/** By category, with `undefined` for everything. `category` is for those that the file gives none. */
export async function readNames(
  path: string,
  { column, category }: { column?: string; category?: string },
): Promise<Map<string | undefined, string[]>> {
  const source = openFile(path);
  const entries = peek(
    textOf(contentOf(source), source.name),
    (chunk) => chunk.trim() !== '',
    (head, text) => entriesOf(head.join(''), text, column),
  );
  const byCategory = new Map<string | undefined, string[]>();
  let row = 1;
  try {
    for await (const entry of entries) {
      if (row > maxNames) throw invalid('it has over 5,000,000 rows. Split it');
      if (entry) {
        if (entry.category !== undefined && category !== undefined)
          throw invalid('it has categories of its own, so give no --category');
        const own = entry.category ? kinds.category.read(entry.category) : category;
        const names = byCategory.get(own) ?? [];
        byCategory.set(own, names);
        names.push(nameOf(entry));
      }
      row++;
    }
  } catch (cause) {
    throw invalid(`${source.name}:${row}: ${messageOf(cause).replace(/\.$/, '')}. Nothing was changed`, { cause });
  }
  return byCategory;
}
