import type { Fields, Recipient } from '../../message/recipient.js';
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
import { detach } from '../formats/text.js';
import type { ReadOptions, SourceFile } from '../types.js';
import { describeColumns, idColumns, idOf, requiredColumns, wantedFields, withField } from '../values/fields.js';
import { markAmbiguous } from '../values/grouped-numbers.js';
import { cellReader, type Layout, locate } from './layout.js';

interface RowReader {
  read(cells: string[], row: number): Recipient;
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
    for (const { index } of paths.flatMap((path) => locate(names, path) ?? [])) columnsRead.add(index);
    return cellReader(names, paths, isBest);
  };
  const copies: { key: string; read(cells: string[]): unknown }[] = [];
  const isBareList = !hasNames && names.length === 1;
  if (options.keep === 'all' && !isBareList) {
    for (const key of new Set(names)) {
      const index = names.indexOf(key);
      columnsRead.add(index);
      copies.push({ key, read: (cells) => detach(cells[index] ?? '') });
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
    const kind = isResults ? kindOr(readKind(cells), single) : single.kind;
    return recipientOf(cells[single.index] ?? '', kind, single.certain, sourceFile.index, row);
  }

  function read(cells: string[], row: number): Recipient {
    for (const rival of rivals) {
      if (isMarkedToken(cells[rival.index] ?? ''))
        throw ambiguous(`${sourceFile.name}, row ${row}`, [...targets, rival]);
    }
    const recipient = recipientIn(cells, row);
    if (isResults) keepLeftOut(recipient, readOutcome(cells), readReason(cells));
    const id = idOf(readId(cells));
    if (id !== undefined) recipient.id = isResults ? unguardFormulas(id) : id;
    const userId = userIdOf(readUserId(cells), recipient, sourceFile.name, sourceFile.columns);
    if (userId !== undefined) recipient.userId = isResults ? unguardFormulas(userId) : userId;
    let fields: Fields | undefined;
    for (const copy of copies) fields = withField(fields, copy.key, copy.read(cells));
    if (fields && ambiguousNumbers.length > 0) markAmbiguous(fields, cells, ambiguousNumbers);
    if (fields) recipient.fields = fields;
    return recipient;
  }

  return { read, columnsRead };
}
