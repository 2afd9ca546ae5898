// The rows of a PostgreSQL query, read through a cursor in a read-only transaction.
import pg from 'pg';
import type { QuerySource } from '../../contract/audiences.js';
import { invalid, messageOf } from '../../contract/errors.js';
import { structureOf } from '../../message/cells/cells.js';
import { holdsToken } from '../columns/targets.js';
import type { NamedTable, Rows } from '../types.js';

const rowsPerFetch = 1000;
/** A whole page, with all that is made of it, would outlive the young heap. Smaller fetches would wait more on a far server. */
const rowsPerBatch = 250;
const connectTimeoutMs = 15_000;

/** Values stay the text that PostgreSQL prints, so ids keep their digits. Only booleans, `t` and `f`, are spelled out. */
const asText = {
  getTypeParser: (type: number) => (type === pg.types.builtins.BOOL ? (text: string) => String(text === 't') : String),
} as pg.CustomTypesConfig;

function connectionFor(database: string): pg.Client {
  try {
    if (!/^postgres(ql)?:\/\//i.test(database)) throw new Error('not a PostgreSQL URL');
    const settings = {
      connectionTimeoutMillis: connectTimeoutMs,
      keepAlive: true,
      fallback_application_name: 'pushpace',
    };
    return new pg.Client({ ...settings, connectionString: database, types: asText });
  } catch (error) {
    // The parser's error holds the URL with its password, so it is not passed on. A missing certificate file is named.
    const { path } = error as NodeJS.ErrnoException;
    if (path) throw invalid(`The audience's database URL names ${path}, which cannot be read.`, { option: 'to' });
    throw invalid(
      "The audience's database is not a URL such as postgres://user@host/name. In a password, write / as %2F, # as %23 and ? as %3F.",
      { option: 'to' },
    );
  }
}

/** Yields the one table, and closes the connection when the caller goes on or leaves. */
export async function* queryTable({ database, query }: QuerySource): AsyncGenerator<NamedTable> {
  const client = connectionFor(database);
  // A connection that breaks between two fetches fails the second, which reports it.
  client.on('error', () => {});

  async function attempt<Result>(step: string, run: () => Promise<Result>, option: string): Promise<Result> {
    try {
      return await run();
    } catch (error) {
      throw invalid(`${step}: ${messageOf(error)}. No row was taken.`, { option });
    }
  }
  const ask = (config: pg.QueryConfig) =>
    attempt(
      "The audience's query failed",
      () => client.query<(string | null)[]>({ ...config, rowMode: 'array' }),
      'query',
    );
  const fetchRows = () => ask({ text: `FETCH ${rowsPerFetch} FROM audience` });

  async function* rows(first: pg.QueryArrayResult<(string | null)[]>): Rows {
    let taken = 0;
    for (let page = first.rows; page.length > 0; ) {
      // The server works on the next page while this one is read. Its failure is thrown where it is awaited.
      const next = fetchRows();
      next.catch(() => {});
      while (page.length > 0) {
        const batch = page.splice(0, rowsPerBatch);
        yield { rows: batch.map((row) => row.map((cell) => cell ?? '')), numbers: batch.map(() => ++taken) };
      }
      page = (await next).rows;
    }
  }

  try {
    await attempt("Cannot connect to the audience's database", () => client.connect(), 'to');
    // A cursor is planned for its first rows, unless it is told that all will be read.
    await ask({ text: "BEGIN READ ONLY; SET LOCAL cursor_tuple_fraction = 1; SET LOCAL datestyle = 'ISO'" });
    // The extended protocol takes one statement only, so the query cannot end the read-only transaction.
    await ask({ text: `DECLARE audience NO SCROLL CURSOR FOR ${query}`, queryMode: 'extended' } as pg.QueryConfig);
    const first = await fetchRows();
    yield { names: first.fields.map(({ name }) => name), rows: rows(first) };
  } finally {
    await client.end().catch(() => {});
  }
}

/** The query's rows as NDJSON, for a server. A server never runs a query, or its callers could aim it at any host. */
export async function* queryAsNdjson(source: QuerySource): AsyncGenerator<Uint8Array> {
  for await (const { names, rows } of queryTable(source)) {
    // Among records, targets are only found in real lists and objects. Other cells stay text, as they do in a table.
    const toValue = (cell = '') => (holdsToken(cell) ? structureOf(cell) : cell);
    const toLine = (cells: string[]) =>
      JSON.stringify(Object.fromEntries(names.map((name, at) => [name, toValue(cells[at])])));
    for await (const page of rows) yield Buffer.from(`${page.rows.map(toLine).join('\n')}\n`);
  }
}
