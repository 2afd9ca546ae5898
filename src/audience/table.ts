import { invalid } from '../contract/errors.js';
import { structureOf } from '../message/cells.js';
import type { Fields, Recipient } from '../message/recipient.js';
import { unguardFormulas } from '../safe-text.js';
import { peek } from './bytes.js';
import {
  ambiguous,
  chosenColumn,
  findTargetColumns,
  hasKindColumn,
  kindOr,
  noSuchColumn,
  noTargetColumn,
  pickRecipient,
  type TargetColumn,
} from './columns.js';
import { fieldAt, firstStep, isNull, requiredColumns, wantedFields, withField } from './fields.js';
import { filledCells, findHeader, firstShard, headerOrder } from './header.js';
import { count, maxBlankRows, maxColumns } from './limits.js';
import { plain, usualNames } from './names.js';
import { idOf, recordRecipients } from './records.js';
import { isMarkedToken, looksLikeFid, recipientOf } from './targets.js';
import { detach } from './text.js';
import type { Numbered, Origin, ReadOptions } from './types.js';

const sampleRows = 1000;
const sampleChunks = 32;

type Rows = AsyncIterable<Numbered<string[]>>;

interface Layout {
  /** From the header, or the columns' numbers where there is none. */
  names: string[];
  header: string[] | undefined;
  /** 0 if there is no header. */
  headerRow: number;
  /** Empty if the targets lie inside cells that hold JSON or arrays. */
  targets: TargetColumn[];
}

/** The recipients in the rows of a list, a delimited file or a sheet. */
export function tableRecipients(rows: Rows, origin: Origin, options: ReadOptions): AsyncIterable<Recipient[]> {
  let seenRows = 0;
  let seenChunks = 0;
  const isEnough = (chunk: Numbered<string[]>) => {
    seenRows += chunk.rows.length;
    return seenRows >= sampleRows || ++seenChunks >= sampleChunks;
  };
  return peek(withoutBlanks(rows, origin), isEnough, async function* (head, all) {
    if (head.length === 0) return;
    const sample = head.flatMap((chunk) => chunk.rows).slice(0, sampleRows);
    const numbers = head.flatMap((chunk) => chunk.numbers);
    const layout = layoutOf(
      { rows: sample.map((cells) => cells.map((cell) => cell.trim())), numbers },
      origin,
      options,
    );
    const body = bodyOf(all, layout, origin);
    if (layout.targets.length === 0) {
      const column = options.column && (layout.names[Number(options.column) - 1] ?? options.column);
      return yield* recordRecipients(asRecords(body, layout), origin, { ...options, column });
    }
    const read = rowReader(layout, origin, options);
    // A path into a JSON cell is not in the header, so only the rows can show that it exists.
    let unseen = requiredColumns(options).filter((path) => locate(layout.names, path)?.rest);
    let isEmpty = true;
    for await (const { rows, numbers } of body) {
      isEmpty &&= rows.length === 0;
      unseen = unseen.filter((path) => rows.map(cellReader(layout.names, [path])).every(isNull));
      yield rows.map((cells, at) => read(cells, numbers[at] ?? 0));
    }
    if (unseen[0] && !isEmpty) throw noSuchColumn(origin, unseen[0], layout.names);
  });
}

/** Empty rows, comments, code fences, and the rules and row counts that database shells print. */
function isBlank(cells: string[]): boolean {
  const first = cells[0] ?? '';
  if (first.length >= 100 && first.charCodeAt(0) > 45) return false;
  if (cells.length === 1) return /^\s*(# .*|#|```\w*|[-+=]{3,}|\(\d+ rows?\)\s*)?$/.test(first);
  return cells.every((cell) => cell.trim() === '');
}

async function* withoutBlanks(chunks: Rows, origin: Origin): Rows {
  let blankRows = 0;
  for await (const chunk of chunks) {
    const kept = filterRows(chunk, (cells, row) => {
      if (cells.length > maxColumns) throw invalid(`${origin.name}, row ${row} has over ${count(maxColumns)} columns.`);
      blankRows = isBlank(cells) ? blankRows + 1 : 0;
      if (blankRows > maxBlankRows)
        throw invalid(`${origin.name} has over ${count(maxBlankRows)} blank lines in a row.`);
      return blankRows === 0;
    });
    if (kept.rows.length > 0) yield kept;
  }
}

function filterRows(chunk: Numbered<string[]>, keep: (cells: string[], row: number) => boolean): Numbered<string[]> {
  const kept: Numbered<string[]> = { rows: [], numbers: [] };
  chunk.rows.forEach((cells, at) => {
    const row = chunk.numbers[at] ?? 0;
    if (!keep(cells, row)) return;
    kept.rows.push(cells);
    kept.numbers.push(row);
  });
  return kept;
}

function layoutOf({ rows, numbers }: Numbered<string[]>, origin: Origin, { column }: ReadOptions): Layout {
  const headerAt = findHeader(rows, column);
  const header = rows[headerAt];
  const body = header ? firstShard(header, rows.slice(headerAt + 1)) : rows;
  const width = header?.length ?? Math.max(...body.map((cells) => cells.length));
  const names = Array.from({ length: width }, (_, at) => header?.[at] || String(at + 1));
  const sampled = names.map((name, at) => ({ name, values: body.map((cells) => cells[at] ?? '') }));
  const layout = (targets: TargetColumn[]) => {
    const nested = targets.some(({ index }) =>
      sampled[index]?.values.some((value) => typeof structureOf(value) === 'object'),
    );
    return { names, header, headerRow: numbers[headerAt] ?? 0, targets: nested ? [] : targets };
  };

  if (column !== undefined) {
    const found = locate(names, column);
    if (!found) throw noSuchColumn(origin, column, names);
    return layout(found.rest ? [] : [chosenColumn(names[found.index] ?? column, found.index)]);
  }
  const filled = sampled.filter(({ values }) => values.some((value) => value !== ''));
  const targets = findTargetColumns(sampled, origin);
  if (filled.length === 1 && filled[0] && !targets.some(({ certain }) => certain)) {
    const { name, values } = filled[0];
    const isList = !header || targets.length > 0 || /token/i.test(name) || values.some(looksLikeFid);
    if (isList) return layout([chosenColumn(name, sampled.indexOf(filled[0]))]);
  }
  if (targets.length === 0) throw noTargetColumn(origin, names);
  return layout(targets);
}

/** The column that a name, number or dotted path starts at. */
function locate(names: string[], path: string): { index: number; rest: string } | undefined {
  const step = firstStep(Object.fromEntries(names.map((name) => [name, true])), path);
  if (step) return { index: names.indexOf(step.key), rest: step.rest };
  return /^[1-9]\d*$/.test(path) && Number(path) <= names.length ? { index: Number(path) - 1, rest: '' } : undefined;
}

/** The rows below the header, without the headers of joined shards, and all in the first header's column order. */
async function* bodyOf(chunks: Rows, { names, header, headerRow, targets }: Layout, origin: Origin): Rows {
  if (!header) return yield* chunks;
  const index = targets[0]?.index ?? 0;
  const heading = plain(names[index] ?? '');
  const headingLength = (names[index] ?? '').length;
  const isHeading = (cell: string) => cell.trim().length === headingLength && plain(cell) === heading;
  let order: number[] | undefined;
  for await (const chunk of chunks) {
    yield filterRows(chunk, (cells, row) => {
      if (row <= headerRow) return false;
      const target = cells[order?.[index] ?? index] ?? '';
      if (target.length < 100 && cells.some(isHeading)) {
        const again = headerOrder(header, cells);
        if (again) {
          order = again.every((from, at) => from === at) ? undefined : again;
          return false;
        }
        if (isHeading(target) && filledCells(cells) > 1) {
          throw invalid(
            `${origin.name}, line ${row} is a header with other columns. Give the parts as separate files.`,
          );
        }
      }
      if (cells.length > names.length && filledCells(cells.slice(names.length)) > 0) {
        throw invalid(
          `${origin.name}, line ${row} has ${cells.length} cells, but the header has ${names.length}. Put quotes around a cell that holds the delimiter.`,
        );
      }
      if (order) cells.splice(0, cells.length, ...order.map((from) => cells[from] ?? ''));
      return true;
    });
  }
}

async function* asRecords(chunks: Rows, { names }: Layout): AsyncIterable<Numbered<unknown>> {
  const toRecord = (cells: string[]) =>
    Object.fromEntries(names.map((name, at) => [name, structureOf(detach((cells[at] ?? '').trim()))]));
  for await (const { rows, numbers } of chunks) yield { rows: rows.map(toRecord), numbers };
}

/** Finds every column once, so that a row costs only a few array reads. */
function rowReader({ names, headerRow, targets }: Layout, origin: Origin, options: ReadOptions) {
  for (const name of requiredColumns(options)) if (!locate(names, name)) throw noSuchColumn(origin, name, names);
  const reader = (paths: string[]) => cellReader(names, paths);
  const isBareList = headerRow === 0 && names.length === 1;
  const everyColumn = (options.keep === 'all' && !isBareList ? names : []).flatMap((key, index) =>
    names.indexOf(key) === index ? { key, read: (cells: string[]) => detach(cells[index] ?? '') } : [],
  );
  const copies = [...everyColumn, ...wantedFields(options).map(({ key, names }) => ({ key, read: reader(names) }))];
  const readId = reader(options.idColumn === undefined ? usualNames.id : [options.idColumn]);
  const single = targets.length === 1 ? targets[0] : undefined;
  const isResults = targets.some(hasKindColumn);
  const readKind = reader(isResults ? ['kind'] : []);
  // An export that is sorted by platform shows its second column of tokens only after the sample.
  const others =
    options.column === undefined
      ? names
          .map(chosenColumn)
          .filter(
            ({ index, kind }) =>
              (kind === 'token' || kind === 'device') && !targets.some((target) => target.index === index),
          )
      : [];

  return (cells: string[], row: number): Recipient => {
    for (const other of others)
      if (isMarkedToken(cells[other.index] ?? '')) throw ambiguous(`${origin.name}, row ${row}`, [...targets, other]);
    const recipient = single
      ? recipientOf(
          cells[single.index] ?? '',
          isResults ? kindOr(readKind(cells), single) : single.kind,
          single.certain,
          origin.index,
          row,
        )
      : pickRecipient(
          targets,
          targets.map(({ index }) => cells[index] ?? ''),
          origin,
          row,
        );
    const id = idOf(readId(cells));
    if (id !== undefined) recipient.id = isResults ? unguardFormulas(id) : id;
    let fields: Fields | undefined;
    for (const { key, read } of copies) fields = withField(fields, key, read(cells));
    if (fields) recipient.fields = fields;
    return recipient;
  };
}

/** Reads the first of some columns or paths that has a value. */
function cellReader(names: string[], paths: string[]) {
  const places = paths.flatMap((path) => locate(names, path) ?? []);
  return (cells: string[]): unknown => {
    for (const { index, rest } of places) {
      const cell = (cells[index] ?? '').trim();
      const value = rest ? fieldAt(cell, rest) : detach(cell);
      if (!isNull(value)) return value;
    }
    return undefined;
  };
}
