import { afterAll } from 'vitest';
import { programs, query, startPostgres } from '../../bench/postgres.js';

export { query, startPostgres };

export function installed(name) {
  if (programs[name]) return true;
  if (process.env.REQUIRE_SYSTEM_TOOLS === '1') throw new Error(`${name} is not installed, and is required`);
  console.warn(`${name} is not installed, so the tests that need it are skipped`);
  return false;
}

/** For `skipIf`. Each says so when the program is missing, and throws instead when REQUIRE_SYSTEM_TOOLS=1. */
export const hasPostgres = () => installed('postgres');
export const hasPgbouncer = () => hasPostgres() && installed('pgbouncer');

/** One server for a test file, started at first use and stopped after its last test. Call it at the top of the file. */
export function sharedPostgres() {
  let starting: ReturnType<typeof startPostgres> | undefined;
  afterAll(async () => (await starting)?.stop());
  const server = () => {
    starting ??= startPostgres({ fsync: 'off', max_connections: 200 });
    return starting;
  };
  return { server, newStore: async () => (await server()).createDatabase() };
}
