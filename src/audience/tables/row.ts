import { type Batch, blankCells, type Cells } from '../../message/batch.js';
import type { Recipient } from '../../message/recipient.js';
import { detach } from '../../text/detach.js';
import { unguardFormulas } from '../../text/safe-text.js';
import {
  ambiguous,
  chosenColumn,
  hasKindColumn,
  keepLeftOut,
  kindOr,
  noSuchColumn,
  pickRecipient,
} from '../columns/columns.js';
import { isMarkedToken, recipientOf } from '../columns/targets.js';
import { decideUserIds, userIdColumnOf, userIdOf } from '../columns/user-ids.js';
import type { Numbered, ReadOptions, SourceFile } from '../types.js';
import {
  describeColumns,
  fieldValueOf,
  idColumns,
  idOf,
  isFieldName,
  requiredColumns,
  wantedFields,
} from '../values/fields.js';
import { ambiguousCellsIn, ambiguousField } from '../values/grouped-numbers.js';
import { cellReader, type Layout, locate } from './layout.js';

interface RowReader {
  read(rows: Numbered<string[]>): Batch;
  /** The columns without which `read` would give another result. */
  columnsRead: Set<number>;
}

/** Finds every column once, so that a row costs only a few array reads. */
export function rowReader(layout: Layout, sourceFile: SourceFile, options: ReadOptions): RowReader {
  const { names, hasNames, targets, empty } = layout;
  for (const name of requiredColumns(options)) if (!locate(names, name)) throw noSuchColumn(sourceFile, name, names);
  const columnFor = (path: string) => {
    const place = locate(names, path);
    return place && (place.rest ? path : names[place.index]);
  };
  Object.assign(sourceFile.columns, describeColumns(names, targets, columnFor, options));
  sourceFile.columns.userIds = decideUserIds(
    { file: sourceFile.name, names, targets: sourceFile.columns.target },
    options,
  );

  const columnsRead = new Set(targets.map(({ index }) => index));
  const reader = (paths: string[], isBest?: (value: unknown) => boolean) => {
    const places = paths.flatMap((path) => locate(names, path) ?? []);
    for (const { index } of places) columnsRead.add(index);
    return places.length > 0 ? cellReader(names, paths, isBest) : undefined;
  };
  const copies: { key: string; read?(cells: string[], target?: string): unknown }[] = [];
  const isBareList = !hasNames && names.length === 1;
  if (options.keep === 'all' && !isBareList) {
    for (const key of new Set(names)) {
      const index = names.indexOf(key);
      columnsRead.add(index);
      // A block keeps no copy of a value that is its row's target.
      copies.push({ key, read: (cells, target) => (cells[index] === target ? target : detach(cells[index] ?? '')) });
    }
  }
  for (const { key, names: paths, isBest } of wantedFields(options)) copies.push({ key, read: reader(paths, isBest) });
  const ambiguousNumbers = layout.ambiguousNumbers.filter(
    (index) => columnsRead.has(index) && !targets.some((target) => target.index === index),
  );
  const readId = reader(idColumns(options));
  const userIdColumn = userIdColumnOf(sourceFile.columns.userIds);
  const readUserId = reader(userIdColumn === undefined ? [] : [userIdColumn]);
  const isResults = targets.some(hasKindColumn);
  const readKind = reader(isResults ? ['kind'] : []);
  const readOutcome = reader(isResults ? ['outcome'] : []);
  const readReason = reader(isResults ? ['reason'] : []);

  // An export that is sorted by platform shows its second column of tokens only after the sample.
  const rivals = (options.column === undefined ? names : [])
    .map(chosenColumn)
    .filter(
      ({ index, kind }) => (kind === 'token' || kind === 'device') && !targets.some((target) => target.index === index),
    );
  for (const { index } of rivals) if (empty.has(index)) columnsRead.add(index);

  const [single] = targets.length === 1 ? targets : [];
  function recipientIn(cells: string[], row: number): Recipient {
    if (!single)
      return pickRecipient(
        targets,
        targets.map(({ index }) => cells[index] ?? ''),
        sourceFile,
        row,
      );
    const kind = isResults ? kindOr(readKind?.(cells), single) : single.kind;
    return recipientOf(cells[single.index] ?? '', kind, single.certain, sourceFile.index, row);
  }

  function readOwnColumns({ rows, numbers }: Numbered<string[]>): Batch['columns'] {
    const size = rows.length;
    const blanks = <Value>() => blankCells<Value>(size);
    const [kind, target, skip] = [blanks<Recipient['kind']>(), blanks<string>(), blanks<string>()];
    const [id, userId] = [readId && blanks<string>(), readUserId && blanks<string>()];
    const unguarded = (text: string | undefined) => (isResults && text !== undefined ? unguardFormulas(text) : text);
    for (let slot = 0; slot < size; slot++) {
      const cells = rows[slot] as string[];
      const row = numbers[slot] as number;
      for (const rival of rivals) {
        if (isMarkedToken(cells[rival.index] ?? ''))
          throw ambiguous(`${sourceFile.name}, row ${row}`, [...targets, rival]);
      }
      const recipient = recipientIn(cells, row);
      if (isResults) keepLeftOut(recipient, readOutcome?.(cells), readReason?.(cells));
      kind[slot] = recipient.kind;
      target[slot] = recipient.target;
      skip[slot] = recipient.skip;
      if (id) id[slot] = unguarded(idOf(readId?.(cells)));
      if (userId)
        userId[slot] = unguarded(userIdOf(readUserId?.(cells), recipient, sourceFile.name, sourceFile.columns));
    }
    const file = new Array<number>(size).fill(sourceFile.index);
    return { kind, target, file, row: numbers, skip, ...(id && { id }), ...(userId && { userId }) };
  }

  function readValues(rows: string[][], { target }: Batch['columns']): Batch['values'] {
    const values = new Map<string, Cells>();
    for (const { key, read } of copies) {
      if (!read || !isFieldName(key)) continue;
      const earlier = values.get(key);
      values.set(
        key,
        rows.map((cells, slot) => fieldValueOf(read(cells, target?.[slot])) ?? earlier?.[slot]),
      );
    }
    if (values.size > 0 && ambiguousNumbers.length > 0) {
      const marks = rows.map((cells) => ambiguousCellsIn(cells, ambiguousNumbers));
      values.set(ambiguousField, marks);
    }
    return values;
  }

  function read(chunk: Numbered<string[]>): Batch {
    const columns = readOwnColumns(chunk);
    return { size: chunk.rows.length, columns, values: readValues(chunk.rows, columns) };
  }

  return { read, columnsRead };
}
