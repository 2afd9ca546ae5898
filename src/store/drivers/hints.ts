import { sql } from 'kysely';

/** Comments in a transaction's SQL that PostgreSQL's driver acts on. They mean nothing to SQLite. */
export const hints = {
  /** Begins a statement: from there on, the transaction may take minutes. */
  slow: '/* slow */',
  /** Ends the last statement: the commit goes out with it, so no lock that it takes is held across the network. */
  last: '/* last */',
};

export const slow = sql.raw(hints.slow);
export const last = sql.raw(hints.last);
