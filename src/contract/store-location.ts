import { invalid } from './errors.js';

export const memoryStore = ':memory:';

export type StoreKind = 'memory' | 'sqlite' | 'postgres';

/** Text that is meant for a database server. Taken for a path, it would quietly make a new, private store. */
const connectionStringSigns = [
  // A URL, whole or inside something else: jdbc:postgresql://…, DATABASE_URL=postgres://…
  /:\/\//,
  // A mistyped URL, or another scheme: postgres:/host, postgres//host, file:store.db, host:5432/app. C:\ is a drive.
  /^\s*["']?(?:[a-z][\w+.-]+:|postgres(?:ql)?;?\/\/)/i,
  // Keywords, as libpq and ADO.NET write them: host=db password=…, Server=db;User Id=…
  /(?:^|[\s;?&])(?:host|hostaddr|server|dbname|database|data source|user|user id|password|pwd)\s*=/i,
  // A URL without its scheme: user:password@host/app, 10.0.0.5:5432/app
  /^(?![a-z]:[\\/])(?:\/\/)?[^/\\]*:(?:.*@|\d+(?:\/|$))/i,
  // A variable that no shell expanded: $DATABASE_URL, ${DATABASE_URL}, $(DATABASE_URL)
  /^\$[({]?\w+[)}]?$/,
];

/** Says what a `store` setting names. No error repeats the text, which may hold a password. */
export function storeKind(location: string): StoreKind {
  if (location === memoryStore) return 'memory';
  if (/^postgres(ql)?:\/\//i.test(location)) {
    postgresLabel(location);
    return 'postgres';
  }
  const scheme = /^((?:jdbc:)?[a-z][a-z\d+]+):\/\//i.exec(location)?.[1];
  if (scheme) throw invalid(`The store must be a file's path or a postgres:// URL, not a ${scheme}:// URL`);
  const isExplicitPath = /^\.{1,2}[\\/]/.test(location) && !location.includes('://');
  if (!isExplicitPath && connectionStringSigns.some((sign) => sign.test(location))) {
    throw invalid(
      "The store looks like a connection string or a mistyped URL. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, or begin a file's path with ./",
    );
  }
  return 'sqlite';
}

/** The URL without its user, password and parameters, for messages. */
export function postgresLabel(location: string): string {
  // PostgreSQL lets a user stand before an empty host, for a socket that is named in a parameter. URL does not.
  const url = URL.parse(location) ?? URL.parse(location.replace('@/', '@localhost/'));
  // An unescaped / ? or # in a password ends the host early, and leaves the password's tail and its @ further on.
  const afterHost = url ? [url.pathname, url.hash, ...url.searchParams.keys()] : [];
  if (!url || afterHost.some((part) => part.includes('@'))) {
    throw invalid(
      "The store's URL cannot be read. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # or @ in the password percent-encoded",
    );
  }
  return `postgres://${url.host}${url.pathname}`;
}
