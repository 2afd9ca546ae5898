import { sql } from 'kysely';
import type { Sql } from '../../drivers/dialect.js';

export async function addMoves(trx: Sql): Promise<void> {
  await sql`create table moves (stage text not null, other text not null, source text not null, target text not null,
    attempt text not null)`.execute(trx);
}
