// Four tables give names to single sends: see the schema. Each is read and written alike.

import { addProgress } from '../campaigns/progress.js';
import { type Sql, slices } from '../database.js';
import type { Address } from '../rows/row.js';
import type { Schema } from '../schema.js';
import type { Scope } from '../scope.js';

export const keyTables = ['idempotency_keys', 'replace_keys', 'submission_markers', 'single_origins'] as const;
export type KeyTable = (typeof keyTables)[number];
type KeyEntry<Table extends KeyTable> = Omit<Schema[Table], 'scope' | 'key'>;

/** Makes processes that write keys take turns, until the transaction ends. */
export async function lockKeys(trx: Sql, scope: Scope): Promise<void> {
  await addProgress(trx, scope, scope.singles, {});
}

export async function readKeys<Table extends KeyTable>(
  sql: Sql,
  scope: Scope,
  table: Table,
  keys: readonly string[],
): Promise<Keys<Table>> {
  const stored = new Map<string, KeyEntry<Table>>();
  for (const some of slices([...new Set(keys)])) {
    const query = sql.selectFrom(table as KeyTable).selectAll();
    const rows = await query.where('scope', '=', scope.id).where('key', 'in', some).execute();
    for (const { scope: _, key, ...entry } of rows) stored.set(key, entry as Address as KeyEntry<Table>);
  }
  return new Keys(table, stored);
}

/** Some rows of one table, with what a transaction changes in them. */
export class Keys<Table extends KeyTable> {
  readonly #table: Table;
  readonly #stored: ReadonlyMap<string, KeyEntry<Table>>;
  readonly #changed = new Map<string, KeyEntry<Table>>();

  constructor(table: Table, stored: ReadonlyMap<string, KeyEntry<Table>> = new Map()) {
    this.#table = table;
    this.#stored = stored;
  }

  get(key: string): KeyEntry<Table> | undefined {
    return this.#changed.get(key) ?? this.#stored.get(key);
  }

  set(key: string, entry: KeyEntry<Table>): void {
    this.#changed.set(key, entry);
  }

  async write(trx: Sql, scope: Scope): Promise<void> {
    const [first = {}] = this.#changed.values();
    const columns = Object.keys(first) as (keyof Address)[];
    for (const some of slices([...this.#changed])) {
      await trx
        .insertInto(this.#table as KeyTable)
        .values(some.map(([key, entry]) => ({ scope: scope.id, key, ...entry })))
        .onConflict((conflict) =>
          conflict
            .columns(['scope', 'key'])
            .doUpdateSet(({ ref }) => Object.fromEntries(columns.map((name) => [name, ref(`excluded.${name}`)]))),
        )
        .execute();
    }
  }
}

/** Those of these single sends that have an idempotency key. */
export async function findKeyed(scope: Scope, addresses: readonly Address[]): Promise<Set<Address>> {
  const keyed = new Set<string>();
  const query = scope.db.sql.selectFrom('idempotency_keys').select(['block', 'slot']);
  for (const blocks of slices([...new Set(addresses.map(({ block }) => block))]))
    for (const { block, slot } of await query.where('block', 'in', blocks).execute()) keyed.add(`${block} ${slot}`);
  return new Set(addresses.filter(({ block, slot }) => keyed.has(`${block} ${slot}`)));
}
