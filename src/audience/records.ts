import { invalid, PushpaceError } from '../contract/errors.js';
import { parseMessage } from '../message/parse.js';
import type { Fields, Recipient } from '../message/recipient.js';
import {
  ambiguous,
  chosenColumn,
  findTargetColumns,
  hasKindColumn,
  isBroadcast,
  kindOr,
  noSuchColumn,
  noTargetColumn,
  pickRecipient,
  type TargetColumn,
} from './columns.js';
import { fieldAt, fieldCopier, firstField, isNull, isRecord, requiredColumns } from './fields.js';
import { maxFannedFields } from './limits.js';
import { usualNames } from './names.js';
import { type Found, Paths, sampleRecords, targetsAt } from './paths.js';
import { recipientOf } from './targets.js';
import type { Numbered, Origin, ReadOptions } from './types.js';

const maxIdChars = 256;

export function idOf(value: unknown): string | undefined {
  if (isNull(value)) return undefined;
  // MongoDB exports an id as { "$oid": ... }, and its driver's ids turn into strings through toJSON.
  const inner = isRecord(value) ? (value.$oid ?? value.$numberLong ?? JSON.parse(JSON.stringify(value))) : value;
  return typeof inner === 'object' ? undefined : String(inner).slice(0, maxIdChars);
}

/** The recipients in JSON records or a caller's own rows. */
export async function* recordRecipients(
  chunks: AsyncIterable<Numbered<unknown>>,
  origin: Origin,
  options: ReadOptions,
): AsyncGenerator<Recipient[]> {
  const paths = new Paths();
  const copyFields = fieldCopier(options);
  const idNames = options.idColumn === undefined ? usualNames.id : [options.idColumn];
  const column = options.column?.replace(/\[\*?\]/g, '');
  let unseen = [...requiredColumns(options), ...(column === undefined ? [] : [column])];
  let targets = column === undefined ? [] : [chosenColumn(column, 0)];
  let sawRecord = false;
  let sawAny = false;
  let batch: Recipient[] = [];

  function add(recipient: Recipient, scope: Fields): void {
    if (unseen.length > 0) unseen = unseen.filter((name) => fieldAt(scope, name) === undefined);
    const id = options.messages && !options.idColumn ? undefined : idOf(firstField(scope, idNames));
    if (id !== undefined) recipient.id = id;
    const fields = copyFields(scope);
    if (fields) recipient.fields = fields;
    batch.push(recipient);
  }

  /** Returns whether the records changed where targets are looked for. */
  function survey(records: unknown[]): boolean {
    if (!paths.add(records) || column !== undefined || options.messages) return false;
    const before = targets;
    targets = withoutNestedBroadcasts(findTargetColumns(paths.sampled(), origin));
    const dropped = before.filter((old) => isBroadcast(old) && !targets.some(({ name }) => name === old.name));
    if (dropped.length > 0) throw ambiguous(origin.name, [...targets, ...dropped]);
    return true;
  }

  function find(record: Fields, row: number): Found[][] {
    let fields = 0;
    const charge = (scope: Fields) => {
      fields += Object.keys(scope).length + 4;
      if (fields <= maxFannedFields) return scope;
      throw invalid(
        `${origin.name}, row ${row} holds too many targets. Put one on a line, or all in one top-level array.`,
      );
    };
    return targets.map(({ name }) => targetsAt(record, name, charge));
  }

  function read(record: Fields, row: number): void {
    let found = find(record, row);
    // Records differ, so one with no device in the known places may show a new place.
    const hasDevice = targets.some((target, at) => !isBroadcast(target) && found[at]?.length);
    if (!hasDevice && survey([record])) found = find(record, row);
    const [single] = targets;
    if (single && targets.length === 1 && found[0]?.length) {
      for (const { value, scope } of found[0]) {
        const kind = hasKindColumn(single) ? kindOr(scope.kind, single) : single.kind;
        add(recipientOf(value, kind, single.certain, origin.index, row), scope);
      }
    } else if (found.some((list) => list.length > 1)) {
      readSiblings(found, row);
    } else {
      const cells = found.map((list) => list[0]?.value ?? '');
      add(pickRecipient(targets, cells, origin, row), found.flat()[0]?.scope ?? record);
    }
  }

  /**
   * Several devices with several kinds of target. Those in one array item are the same device. A loose target of a
   * second kind may be any of the devices, so it joins the first rather than notify one twice.
   */
  function readSiblings(found: Found[][], row: number): void {
    const devices = new Map<unknown, { cells: string[]; scope: Fields }>();
    found.forEach((list, at) => {
      const [first] = devices.keys();
      for (const { value, scope, item } of list) {
        const key = item ?? first ?? value;
        const device = devices.get(key) ?? { cells: [], scope };
        device.cells[at] = value;
        devices.set(key, device);
      }
    });
    for (const { cells, scope } of devices.values()) add(pickRecipient(targets, cells, origin, row), scope);
  }

  for await (const { rows, numbers } of chunks) {
    if (!sawRecord) survey(rows.slice(0, sampleRecords));
    rows.forEach((record, at) => {
      const row = numbers[at] ?? 0;
      sawAny = true;
      sawRecord ||= isRecord(record);
      if (options.messages) add(messageRecipient(record, origin, row), isRecord(record) ? record : {});
      else if (isRecord(record)) read(record, row);
      else if (Array.isArray(record)) read(Object.fromEntries(record.map((cell, n) => [n + 1, cell])), row);
      else batch.push(recipientOf(String(record ?? ''), 'device', typeof record === 'string', origin.index, row));
    });
    yield batch;
    batch = [];
  }
  const missing = unseen.find((name) => !paths.has(name));
  if (sawAny && missing !== undefined) throw noSuchColumn(origin, missing, paths.names());
  if (paths.names().length > 0 && targets.length === 0 && !options.messages)
    throw noTargetColumn(origin, paths.names());
}

/** A topic deep in a record describes something else, and sending to it would reach all of its subscribers. */
function withoutNestedBroadcasts(targets: TargetColumn[]): TargetColumn[] {
  return targets.filter((column) => !isBroadcast(column) || !column.name.includes('.'));
}

function messageRecipient(record: unknown, origin: Origin, row: number): Recipient {
  try {
    const { message, target, validateOnly } = parseMessage(record);
    if (!target) throw invalid('the message needs a token, fid, topic or condition.');
    const recipient = recipientOf(target.target, target.kind, true, origin.index, row);
    return { ...recipient, message: JSON.stringify(message), ...(validateOnly && { dryRun: true }) };
  } catch (cause) {
    if (!(cause instanceof PushpaceError)) throw cause;
    throw invalid(`${origin.name}, row ${row}: ${cause.message}`, { cause });
  }
}
