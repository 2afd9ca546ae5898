// Whom to suppress or erase: some arguments, or a file of whatever `--exclude` takes, or what `suppress export` wrote.
import { listNames, plain } from '../audience/columns/names.js';
import type { PeopleLists } from '../audience/people-lists.js';
import { invalid } from '../contract/errors.js';
import * as kinds from '../contract/kinds.js';
import { optional } from '../contract/values.js';
import { counted, formatCount } from '../text/numbers.js';
import { say } from './terminal/output.js';

/** They are all held, so that the whole file is checked before any is stored. As tokens, this many take about 1 GB. */
const maxNames = 5_000_000;

/** By category, with `undefined` for everything. */
export type Names = Map<string | undefined, string[]>;

export interface FileFlags {
  column?: string;
  encoding?: string;
  category?: string;
}

/** Whether the names are in a column of that name. Files that are read together must agree. */
function areExports({ files, columns }: PeopleLists): boolean {
  const withRows = columns.filter(({ all }) => all.length > 0);
  const exports = withRows.filter(({ all, target }) => target[0] === 'who' && all.includes('category'));
  if (exports.length > 0 && exports.length < withRows.length)
    throw invalid(`Only some of ${listNames(files)} have categories of their own. Add them one at a time`);
  return exports.length > 0;
}

/** An exclusion is held against its audience, which shows a wrong column. Nothing would ever show an opt-out's. */
function checkColumnIsPlain({ files, columns, passedOver }: PeopleLists): void {
  for (const [file, { all, target }] of columns.entries()) {
    if (all.length > 1 && target.some((name) => /^id(\.|$)/.test(plain(name))))
      throw invalid(
        `${files[file]} has no column that is plainly of targets or user ids: ${listNames(all)}. Name one with \`column\``,
      );
  }
  const { withUserId } = passedOver;
  if (withUserId)
    throw invalid(
      `${withUserId.at} has a user id and no target (${counted(withUserId.count, 'such row')}). Say which to go by, with \`column\``,
    );
}

function notesOn({ files, columns, passedOver: { word } }: PeopleLists): string[] {
  const notes = columns.flatMap(({ all, target }, file) =>
    all.length > 1 ? `Read the column ${listNames(target)} of ${files[file]}.` : [],
  );
  if (word)
    notes.push(`Passed over ${counted(word.count, 'row')} with a word such as NULL or Total, first at ${word.at}.`);
  return notes;
}

/** `category` is for a file that has none of its own. `notes` say how it was read. */
export async function readNames(path: string, flags: FileFlags): Promise<{ names: Names; notes: string[] }> {
  const { column, encoding, category } = flags;
  const { readPeopleLists } = await import('../audience/people-lists.js');
  const lists = readPeopleLists([path], { column, encoding, keep: ['category'] });
  const byCell = new Map<unknown, string[]>();
  let total = 0;
  for await (const entries of lists.entries) {
    total += entries.length;
    if (total > maxNames) throw invalid(`${path} has over ${formatCount(maxNames)} rows. Split it`);
    for (const { target, fields } of entries) {
      const listed = byCell.get(fields?.category);
      if (listed) listed.push(target);
      else byCell.set(fields?.category, [target]);
    }
  }
  if (column === undefined) checkColumnIsPlain(lists);
  const notes = notesOn(lists);
  if (!areExports(lists)) return { names: new Map([[category, [...byCell.values()].flat()]]), notes };
  if (category !== undefined) throw invalid(`${path} has categories of its own, so give no \`category\``);
  const names: Names = new Map();
  for (const [cell, listed] of byCell) {
    const own = optional(`${path}: category`, cell, kinds.category.read);
    names.set(own, (names.get(own) ?? []).concat(listed));
  }
  return { names, notes };
}

export async function givenNames(who: string[], flags: FileFlags & { file?: string }): Promise<Names> {
  const { file, column, encoding, category } = flags;
  if (who.length > 0 === (file !== undefined)) throw invalid('Give either some targets or user ids, or --file');
  if (file === undefined) {
    if (column !== undefined || encoding !== undefined) throw invalid('--column and --encoding go with --file');
    return new Map([[category, who]]);
  }
  const { names, notes } = await readNames(file, flags);
  if (notes.length > 0) say(...notes);
  return names;
}
