// Where a table's header and targets are, and how its columns are found by name.

import { structureOf } from '../../message/cells/cells.js';
import { detach } from '../../text/detach.js';
import {
  chosenColumn,
  findTargetColumns,
  noSuchColumn,
  noTargetColumn,
  orIdColumn,
  type Sampled,
  type TargetColumn,
} from '../columns/columns.js';
import { holdsToken, looksLikeFid } from '../columns/targets.js';
import type { Numbered, ReadOptions, SourceFile } from '../types.js';
import { fieldAt, firstStep, firstValue } from '../values/fields.js';
import { ambiguousColumns } from '../values/grouped-numbers.js';
import { findHeader, findListHeader, firstShard } from './header.js';

export interface Layout {
  /** From the header, or the columns' numbers where there is none. */
  names: string[];
  hasNames: boolean;
  /** The header's cells and number, if it is one of the rows. */
  header?: { cells: string[]; row: number };
  /** Empty if the targets lie inside cells that hold JSON or arrays. */
  targets: TargetColumn[];
  /** The columns with no value in the sample. */
  empty: Set<number>;
  /** The columns in which 2.300 may mean 2300. */
  ambiguousNumbers: number[];
}

/** The layout of a table whose header, if it has one, is somewhere among its first rows. */
export function layoutOf({ rows, numbers }: Numbered<string[]>, sourceFile: SourceFile, options: ReadOptions): Layout {
  const { column, idList } = options;
  const headerAt = idList ? findListHeader(rows, column ?? idList.preferred) : findHeader(rows, column);
  const cells = rows[headerAt];
  if (!cells) {
    const names = Array.from({ length: Math.max(...rows.map((row) => row.length)) }, (_, at) => String(at + 1));
    return namedLayout(names, rows, sourceFile, options, false);
  }
  const names = cells.map((name, at) => name || String(at + 1));
  const body = firstShard(cells, rows.slice(headerAt + 1));
  return { ...namedLayout(names, body, sourceFile, options), header: { cells, row: numbers[headerAt] as number } };
}

export function namedLayout(
  names: string[],
  body: string[][],
  sourceFile: SourceFile,
  options: ReadOptions,
  hasNames = true,
): Layout {
  const { column } = options;
  options.onColumnNames?.(names);
  const sampled = names.map((name, at) => ({ name, values: body.map((cells) => cells[at] ?? '') }));
  const empty = new Set(sampled.flatMap(({ values }, at) => (values.some((value) => value !== '') ? [] : at)));
  const targets =
    column === undefined
      ? foundTargets(sampled, empty, hasNames, sourceFile, options)
      : givenTargets(names, column, sourceFile);
  const isNested = targets.some(({ index }) => sampled[index]?.values.some(isStructure));
  return {
    names,
    hasNames,
    targets: isNested ? [] : targets,
    empty,
    ambiguousNumbers: ambiguousColumns(body, names.length, sourceFile.delimiter),
  };
}

const isStructure = (cell: string) => typeof structureOf(cell) === 'object';

function givenTargets(names: string[], column: string, sourceFile: SourceFile): TargetColumn[] {
  const found = locate(names, column);
  if (!found) throw noSuchColumn(sourceFile, column, names);
  return found.rest ? [] : [chosenColumn(names[found.index] ?? column, found.index)];
}

function foundTargets(
  sampled: Sampled[],
  empty: Set<number>,
  hasNames: boolean,
  sourceFile: SourceFile,
  options: ReadOptions,
): TargetColumn[] {
  const targets = findTargetColumns(sampled, sourceFile);
  const [only, ...others] = sampled.filter((_, at) => !empty.has(at));
  if (only && others.length === 0 && !targets.some(({ certain }) => certain)) {
    const isList = !hasNames || targets.length > 0 || /token/i.test(only.name) || only.values.some(looksLikeFid);
    if (isList) return [chosenColumn(only.name, sampled.indexOf(only))];
  }
  const hasNestedTokens = () =>
    sampled.some(({ values }) => values.some((cell) => holdsToken(cell) && isStructure(cell)));
  if (targets.length === 0 && hasNestedTokens()) return [];
  const found = orIdColumn(targets, sampled, sourceFile, options);
  if (found.length > 0) return found;
  throw noTargetColumn(
    sourceFile,
    sampled.map(({ name }) => name),
  );
}

/** The column that a name, number or dotted path starts at. */
export function locate(names: string[], path: string): { index: number; rest: string } | undefined {
  const step = firstStep(Object.fromEntries(names.map((name) => [name, true])), path);
  if (step) return { index: names.indexOf(step.key), rest: step.rest };
  return /^[1-9]\d*$/.test(path) && Number(path) <= names.length ? { index: Number(path) - 1, rest: '' } : undefined;
}

/** Makes the function that reads a row's value from some columns or paths, as `firstValue` picks it. */
export function cellReader(names: string[], paths: string[], isBest?: (value: unknown) => boolean) {
  const places = paths.flatMap((path) => locate(names, path) ?? []);
  const valueAt = (cells: string[], { index, rest }: (typeof places)[number]) => {
    const cell = (cells[index] ?? '').trim();
    return rest ? fieldAt(cell, rest) : detach(cell);
  };
  const [only] = places;
  // The caller checks for a missing value itself.
  if (only && places.length === 1) return (cells: string[]): unknown => valueAt(cells, only);
  return (cells: string[]): unknown => firstValue(cells, places, valueAt, isBest);
}
