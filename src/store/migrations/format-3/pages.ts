import { type RawBuilder, sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';

/** What `select` finds, in order of id and a page at a time, so that a table of any size fits in memory. */
export async function* pagesOf<T extends { id: number }>(
  trx: Sql,
  select: RawBuilder<T>,
  size = 100,
): AsyncGenerator<T[]> {
  for (let after = 0; ; ) {
    const page = sql<T>`select * from (${select}) as found where id > ${after} order by id limit ${sql.lit(size)}`;
    const { rows } = await page.execute(trx);
    const last = rows.at(-1);
    if (!last) return;
    after = last.id;
    yield rows;
  }
}

export async function* eachOf<T extends { id: number }>(trx: Sql, select: RawBuilder<T>): AsyncGenerator<T> {
  for await (const page of pagesOf(trx, select)) yield* page;
}
