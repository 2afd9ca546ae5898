import { invalid, PushpaceError } from '../../contract/errors.js';
import { parseDeferring } from '../../message/check/parse.js';
import type { Fields, Recipient } from '../../message/recipient.js';
import {
  ambiguous,
  chosenColumn,
  findTargetColumns,
  hasKindColumn,
  isBroadcast,
  keepLeftOut,
  kindOr,
  noSuchColumn,
  noTargetColumn,
  orIdColumn,
  pickRecipient,
  type TargetColumn,
} from '../columns/columns.js';
import { recipientOf } from '../columns/targets.js';
import { maxFannedFields } from '../limits.js';
import type { Numbered, ReadOptions, SourceFile } from '../types.js';
import {
  describeColumns,
  fieldAt,
  fieldCopier,
  firstField,
  idColumns,
  idOf,
  isRecord,
  requiredColumns,
} from '../values/fields.js';
import { type Found, Paths, sampleRecords, targetsAt } from './paths.js';
import { RecordUsers } from './record-users.js';

/** Finding the field that a misspelt one was meant to be is too slow for every row. */
const maxRowsWarnedOf = 1000;
/** What an empty object counts as against `maxFannedFields`. */
const fieldsPerScope = 4;

/** The recipients in JSON records or a caller's own rows. */
export async function* recordRecipients(
  chunks: AsyncIterable<Numbered<unknown>>,
  sourceFile: SourceFile,
  options: ReadOptions,
): AsyncGenerator<Recipient[]> {
  const reader = new RecordReader(sourceFile, options);
  for await (const chunk of chunks) yield reader.read(chunk);
  reader.end();
}

/**
 * Records have no header, and differ from each other. So the paths to their targets are found in the first records,
 * and looked for again whenever a record has no device at the known ones. A column that the options name is only known
 * to be absent at the end.
 */
class RecordReader {
  readonly #sourceFile: SourceFile;
  readonly #options: ReadOptions;
  readonly #paths = new Paths();
  readonly #copyFields: (record: Fields) => Fields | undefined;
  readonly #idColumns: string[];
  readonly #users: RecordUsers;
  /** The path of the targets, if the user gave one. */
  readonly #column: string | undefined;
  #targets: TargetColumn[];
  /** The required columns that no record has had so far. */
  #unseen: string[];
  /** The columns to keep that no record has had a value for so far. */
  #unfilled: string[];
  #sawTarget = false;
  #sawRecord = false;
  #sawAny = false;
  #batch: Recipient[] = [];

  constructor(sourceFile: SourceFile, options: ReadOptions) {
    this.#sourceFile = sourceFile;
    this.#options = options;
    this.#copyFields = fieldCopier(options);
    this.#idColumns = idColumns(options);
    this.#users = new RecordUsers(sourceFile, options);
    this.#column = options.column?.replace(/\[\*?\]/g, '');
    this.#targets = this.#column === undefined ? [] : [chosenColumn(this.#column, 0)];
    this.#unseen = requiredColumns(options);
    this.#unfilled = Array.isArray(options.keep) ? options.keep : [];
  }

  read({ rows, numbers }: Numbered<unknown>): Recipient[] {
    if (!this.#sawRecord) this.#survey(rows.slice(0, sampleRecords));
    this.#batch = [];
    rows.forEach((record, at) => {
      const row = numbers[at] as number;
      this.#sawAny = true;
      this.#sawRecord ||= isRecord(record);
      if (this.#options.messages) this.#readMessage(record, row);
      else if (isRecord(record)) this.#readRecord(record, row);
      else if (Array.isArray(record)) this.#readRecord(Object.fromEntries(record.map((cell, n) => [n + 1, cell])), row);
      else this.#readValue(record, row);
    });
    return this.#batch;
  }

  end(): void {
    const names = this.#paths.names();
    const unseen = this.#column === undefined || this.#sawTarget ? this.#unseen : [...this.#unseen, this.#column];
    const missing = unseen.find((name) => this.#paths.find(name) === undefined);
    if (this.#sawAny && missing !== undefined) throw noSuchColumn(this.#sourceFile, missing, names);
    const needsTargets = names.length > 0 && !this.#options.messages;
    if (needsTargets && this.#targets.length === 0) throw noTargetColumn(this.#sourceFile, names);
    const columns = describeColumns(names, this.#targets, (name) => this.#paths.find(name), this.#options);
    // Only some records are surveyed, and a path may first appear in any other.
    const absent = columns.absent.filter((name) => this.#unfilled.includes(name));
    Object.assign(this.#sourceFile.columns, columns, { absent });
  }

  #add(recipient: Recipient, scope: Fields): void {
    if (this.#unseen.length > 0) this.#unseen = this.#unseen.filter((name) => fieldAt(scope, name) === undefined);
    const id = idOf(firstField(scope, this.#idColumns));
    if (id !== undefined) recipient.id = id;
    this.#users.name(recipient, scope);
    const fields = this.#copyFields(scope);
    if (fields) recipient.fields = fields;
    if (fields && this.#unfilled.length > 0)
      this.#unfilled = this.#unfilled.filter((name) => !Object.hasOwn(fields, name));
    this.#batch.push(recipient);
  }

  /** Returns whether the records changed where targets are looked for. */
  #survey(records: unknown[]): boolean {
    const grew = this.#paths.add(records);
    if (grew) this.#options.onColumnNames?.(this.#paths.names());
    if (!grew || this.#column !== undefined || this.#options.messages) return false;
    const sampled = this.#paths.sampled();
    const found = withoutNestedBroadcasts(findTargetColumns(sampled, this.#sourceFile));
    const targets = orIdColumn(found, sampled, this.#sourceFile, this.#options);
    const dropped = this.#targets.filter((old) => isBroadcast(old) && !targets.some(({ name }) => name === old.name));
    if (dropped.length > 0) throw ambiguous(this.#sourceFile.name, [...targets, ...dropped]);
    this.#targets = targets;
    return true;
  }

  /** What the record has at each path of targets. */
  #find(record: Fields, row: number): Found[][] {
    let fields = 0;
    const charge = (scope: Fields) => {
      fields += Object.keys(scope).length + fieldsPerScope;
      if (fields <= maxFannedFields) return scope;
      throw invalid(
        `${this.#sourceFile.name}, row ${row} holds too many targets. Put one on a line, or all in one top-level array.`,
      );
    };
    return this.#targets.map(({ name }) => targetsAt(record, name, charge));
  }

  #readValue(value: unknown, row: number): void {
    this.#users.see(value, this.#targets);
    this.#batch.push(
      recipientOf(String(value ?? ''), 'device', typeof value === 'string', this.#sourceFile.index, row),
    );
  }

  #readMessage(record: unknown, row: number): void {
    this.#users.see(record, this.#targets);
    const idColumn = this.#users.column;
    // FCM refuses a message that has a field of the user's own.
    const message = isRecord(record) && idColumn !== undefined ? { ...record, [idColumn]: undefined } : record;
    const warn = row <= maxRowsWarnedOf ? this.#options.onWarning : undefined;
    this.#add(messageRecipient(message, this.#sourceFile, row, warn), isRecord(record) ? record : {});
  }

  #readRecord(record: Fields, row: number): void {
    let found = this.#find(record, row);
    const hasDevice = this.#targets.some((target, at) => !isBroadcast(target) && found[at]?.length);
    if (!hasDevice && this.#survey([record])) found = this.#find(record, row);
    this.#users.see(record, this.#targets);
    const [single] = this.#targets.length === 1 ? this.#targets : [];
    if (single && found[0]?.length) {
      this.#sawTarget = true;
      for (const { value, scope } of found[0]) {
        const kind = hasKindColumn(single) ? kindOr(scope.kind, single) : single.kind;
        const recipient = recipientOf(value, kind, single.certain, this.#sourceFile.index, row);
        if (hasKindColumn(single)) keepLeftOut(recipient, scope.outcome, scope.reason);
        this.#add(recipient, scope);
      }
    } else if (found.some((list) => list.length > 1)) {
      this.#readSiblings(found, row);
    } else {
      const cells = found.map((list) => list[0]?.value ?? '');
      this.#add(pickRecipient(this.#targets, cells, this.#sourceFile, row), found.flat()[0]?.scope ?? record);
    }
  }

  /**
   * Several devices with several kinds of target. Those in one array item are the same device. A loose target of a
   * second kind may be any of the devices, so it joins the first rather than notify one twice.
   */
  #readSiblings(found: Found[][], row: number): void {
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
    for (const { cells, scope } of devices.values())
      this.#add(pickRecipient(this.#targets, cells, this.#sourceFile, row), scope);
  }
}

/** A topic deep in a record describes something else, and sending to it would reach all of its subscribers. */
function withoutNestedBroadcasts(targets: TargetColumn[]): TargetColumn[] {
  return targets.filter((column) => !isBroadcast(column) || !column.name.includes('.'));
}

function messageRecipient(
  record: unknown,
  sourceFile: SourceFile,
  row: number,
  warn: ReadOptions['onWarning'],
): Recipient {
  try {
    const { message, target, validateOnly } = parseDeferring(record, { warn });
    if (!target) throw invalid('the message needs a token, fid, topic or condition.');
    const recipient = recipientOf(target.target, target.kind, true, sourceFile.index, row);
    return { ...recipient, message: JSON.stringify(message), ...(validateOnly && { dryRun: true }) };
  } catch (cause) {
    if (!(cause instanceof PushpaceError)) throw cause;
    throw invalid(`${sourceFile.name}, row ${row}: ${cause.message}`, { cause });
  }
}
