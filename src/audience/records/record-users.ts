import type { Fields, Recipient } from '../../message/recipient.js';
import { isGeneratedId } from '../columns/names.js';
import { looksLikeToken } from '../columns/targets.js';
import { decideUserIds, userIdColumnOf, userIdOf } from '../columns/user-ids.js';
import { maxDepth } from '../limits.js';
import type { ReadOptions, SourceFile } from '../types.js';
import { fieldAt, isRecord } from '../values/fields.js';
import { maxPaths } from './paths.js';

/** The keys that have been seen below one path. */
type Keys = Map<string, Keys>;

/** Gives records their user ids. Any record may bring a new column, so each one's keys are held against those seen. */
export class RecordUsers {
  readonly #sourceFile: SourceFile;
  readonly #options: ReadOptions;
  readonly #keys: Keys = new Map();
  readonly #paths: string[] = [];
  #decidedFor: { paths: number; targets: unknown } | undefined;
  /** The column of user ids, as one target's view of its record has it. */
  #pathInScope: string | undefined;

  constructor(sourceFile: SourceFile, options: ReadOptions) {
    this.#sourceFile = sourceFile;
    this.#options = options;
  }

  get column(): string | undefined {
    return userIdColumnOf(this.#sourceFile.columns.userIds);
  }

  /** Call it with each record, before `name`. */
  see(record: unknown, targets: readonly { name: string }[]): void {
    this.#visit(record, this.#keys, []);
    const paths = this.#paths.length;
    if (this.#decidedFor?.paths === paths && this.#decidedFor.targets === targets) return;
    this.#decidedFor = { paths, targets };
    const { name: file, userKey, columns } = this.#sourceFile;
    const shown = { file, names: this.#paths, targets: targets.map(({ name }) => name), userKey };
    const decided = decideUserIds(shown, this.#options);
    if (decided.kind !== 'column' || columns.userIds?.kind !== 'damaged') columns.userIds = decided;
    this.#pathInScope = this.column?.replace(/\.\*|\[\*?\]/g, '');
  }

  name(recipient: Recipient, scope: Fields): void {
    if (this.#pathInScope === undefined) return;
    const userId = userIdOf(
      fieldAt(scope, this.#pathInScope),
      recipient,
      this.#sourceFile.name,
      this.#sourceFile.columns,
    );
    if (userId !== undefined) recipient.userId = userId;
  }

  #visit(value: unknown, known: Keys, steps: string[], depth = 0): void {
    if (typeof value !== 'object' || depth > maxDepth || ArrayBuffer.isView(value)) return;
    if (Array.isArray(value)) for (const item of value) this.#visit(item, known, steps, depth + 1);
    if (!isRecord(value)) return;
    for (const key in value) {
      const step = known.has(key) || !(looksLikeToken(key) || isGeneratedId(key)) ? key : '*';
      steps.push(step);
      if (!known.has(step) && this.#paths.length < maxPaths) {
        known.set(step, new Map());
        this.#paths.push(steps.join('.'));
      }
      const below = known.get(step);
      if (below) this.#visit(value[key], below, steps, depth + 1);
      steps.pop();
    }
  }
}
