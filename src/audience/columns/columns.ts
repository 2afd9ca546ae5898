import { invalid } from '../../contract/errors.js';
import { targetKinds } from '../../contract/states.js';
import type { Recipient } from '../../message/recipient.js';
import { quote, replacementCharacter } from '../formats/text.js';
import type { ReadOptions, SourceFile } from '../types.js';
import { type ColumnKind, indexOfName, kindNamed, listNames, plain } from './names.js';
import { isMarkedToken, knownAs, looksLikeFid, looksLikeToken, recipientOf } from './targets.js';
import { userIdColumns } from './user-ids.js';

/** A column of a table or a path in JSON records, with its first values by row. */
export interface Sampled {
  name: string;
  values: string[];
}

export interface TargetColumn {
  /** Its place among the sampled columns. */
  index: number;
  name: string;
  kind: ColumnKind;
  /** Its name or the user says that it holds targets. */
  certain: boolean;
}

type Candidate = TargetColumn & Sampled;

export function chosenColumn(name: string, index: number): TargetColumn {
  return { index, name, kind: kindNamed(name) ?? 'device', certain: true };
}

export function isBroadcast({ kind }: { kind: ColumnKind }): boolean {
  return kind === 'topic' || kind === 'condition';
}

function isAbsent(reason: string | undefined): boolean {
  return reason === 'empty' || reason === 'null-word';
}

function isFilled(value: string | undefined): boolean {
  return !isAbsent(knownAs(value ?? ''));
}

/** The columns that hold targets, in the order in which a row's are preferred. Empty if there are none. */
export function findTargetColumns(sampled: Sampled[], sourceFile: SourceFile): TargetColumn[] {
  const columns = sampled.map(({ name, values }, index): Candidate => {
    const kind = kindNamed(name);
    return { index, name, values, kind: kind ?? 'device', certain: kind !== undefined };
  });
  const only = (candidates: Candidate[]) => {
    if (candidates.length > 1) throw ambiguous(sourceFile.name, candidates);
    return candidates;
  };
  const named = (kind: ColumnKind) => columns.filter((column) => column.kind === kind);
  const tokens = only(tokenCandidates(columns));
  // Other services have installation ids too, of other shapes.
  const fids = named('fid').filter(
    ({ name, values }) => /fid|firebase/i.test(name) || values.some(looksLikeFid) || !values.some(isFilled),
  );
  const devices = [...tokens, ...only(fids)];
  // Beside a device, a topic or condition is a fact about the user, not another target.
  const broadcasts = [...only(named('topic')), ...only(named('condition'))].filter(
    ({ values }) => !values.some((value, row) => isFilled(value) && devices.some((d) => isFilled(d.values[row]))),
  );
  return [...devices, ...broadcasts];
}

/**
 * The columns to read: those of targets or, with `ReadOptions.idList` and no device, one that lists people. Beside
 * people, a topic is what they have left.
 */
export function orIdColumn(
  targets: TargetColumn[],
  sampled: Sampled[],
  sourceFile: SourceFile,
  { idList }: ReadOptions,
): TargetColumn[] {
  if (!idList || !targets.every(isBroadcast)) return targets;
  const names = sampled.map(({ name }) => name);
  const firstOf = (wanted: string[]) => wanted.map((name) => names[indexOfName(names, name)]).find(Boolean);
  // An export of opt-outs has its names in `who`.
  const stated = firstOf(['who', idList.preferred ?? []].flat());
  const ofUsers = userIdColumns(names, []);
  if (stated === undefined && ofUsers.length > 1)
    throw invalid(
      `${sourceFile.name} has user ids in ${listNames(ofUsers)}. Name one, with \`column\` for opt-outs or \`idColumn\` for exclusions`,
    );
  const lastResorts = targets.length > 0 ? [] : ['id', '_id.$oid', ...(names.length === 1 ? names : [])];
  const name = stated ?? ofUsers[0] ?? firstOf(['email', ...lastResorts]);
  return name === undefined ? targets : [chosenColumn(name, names.indexOf(name))];
}

function tokenCandidates(columns: Candidate[]): Candidate[] {
  const open = columns.filter(({ kind }) => kind === 'token' || kind === 'device');
  const named = open.filter(({ certain }) => certain);
  const holdsOtherThings = ({ values }: Candidate) => values.some(isFilled) && values.every(knownAs);
  const viable = named.filter((column) => !holdsOtherThings(column));
  const marked = open.filter(({ values }) => values.some(isMarkedToken));
  if (marked.length > 0) {
    return open.filter((column) => marked.includes(column) || (column.kind === 'token' && viable.includes(column)));
  }
  if (viable.length > 0) return viable;
  const shaped = open.filter(({ values }) => values.some(looksLikeToken));
  return shaped.length > 0 ? shaped : named;
}

/** The path with `*` that stands for all of these, if they differ only in the key at one step. */
function wildcardFor(names: string[]): string | undefined {
  const steps = names[0]?.split('.') ?? [];
  for (let at = 1; at < steps.length; at++) {
    const withWildcard = (name: string) => name.split('.').with(at, '*').join('.');
    const wildcard = steps.with(at, '*').join('.');
    if (names.every((name) => name.split('.').length === steps.length && withWildcard(name) === wildcard))
      return wildcard;
  }
  return undefined;
}

export function ambiguous(place: string, columns: TargetColumn[]): Error {
  const names = columns.map(({ name }) => name);
  const wildcard = wildcardFor(names);
  const remedy = `Pick one with \`column\`${wildcard ? `, or all of them with the path ${quote(wildcard)}` : ''}`;
  return invalid(`${place}: more than one column could hold the targets: ${listNames(names)}. ${remedy}.`, {
    option: 'column',
  });
}

export function noTargetColumn(sourceFile: SourceFile, names: string[]): Error {
  return invalid(
    `${sourceFile.name}: found no column of FCM tokens. The columns are ${listNames(names)}. Name one with \`column\`.`,
    { option: 'column' },
  );
}

export function noSuchColumn(sourceFile: SourceFile, name: string, names: string[]): Error {
  const isDamaged = names.some((other) => other.includes(replacementCharacter));
  const advice = isDamaged ? " Some could not be decoded: give the file's `encoding`." : '';
  return invalid(`${sourceFile.name} has no column ${quote(name)}. The columns are ${listNames(names)}.${advice}`);
}

/** Results files say in a `kind` column what each `target` is. */
export function hasKindColumn(column: TargetColumn): boolean {
  return plain(column.name) === 'target';
}

/** The reasons for which a campaign leaves a row out on purpose. */
export const deliberateSkips = ['excluded', 'filtered', 'suppressed', 'earlier-duplicate'];

/** A row that a results file shows as left out on purpose stays out. */
export function keepLeftOut(recipient: Recipient, outcome: unknown, reason: unknown): void {
  if (outcome !== 'skipped') return;
  // The row that a duplicate repeats is in the results too, and if that one stays out, this must not take its place.
  recipient.skip ??= reason === 'duplicate' ? 'earlier-duplicate' : deliberateSkips.find((skip) => skip === reason);
}

export function kindOr(stated: unknown, column: TargetColumn): ColumnKind {
  return targetKinds.find((kind) => kind === stated) ?? column.kind;
}

/**
 * The one recipient of a row that has several target columns. A token wins over an installation ID, because FCM
 * may refuse the ID of a device whose token works.
 */
export function pickRecipient(
  columns: TargetColumn[],
  cells: string[],
  sourceFile: SourceFile,
  row: number,
): Recipient {
  const all = columns.map(({ kind, certain }, at) =>
    recipientOf(cells[at] ?? '', kind, certain, sourceFile.index, row),
  );
  const filled = all.filter(({ skip }) => !isAbsent(skip));
  if (filled.length > 1 && filled.some(isBroadcast)) {
    throw ambiguous(`${sourceFile.name}, row ${row}`, columns);
  }
  return (
    filled.find(({ skip }) => !skip) ?? filled[0] ?? all[0] ?? recipientOf('', 'token', true, sourceFile.index, row)
  );
}
