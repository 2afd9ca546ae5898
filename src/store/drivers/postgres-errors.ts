// Which of PostgreSQL's failures are worth trying again. Anything not listed, such as a bug of ours, is final.
import pg from 'pg';

/** SQLSTATE codes and classes, from https://www.postgresql.org/docs/current/errcodes-appendix.html */
const transientStates = [
  '08', // The connection failed. PgBouncer gives 08P01 for all its own errors.
  '25006', // The server is read-only, as an old primary is after a failover.
  '25P03', // The transaction stood idle for too long.
  '25P04', // The transaction took too long.
  '40', // A deadlock, or another conflict between transactions.
  '53200', // Out of memory. A full disk is 53100, and stays full.
  '53300', // Too many connections.
  '55P03', // A lock was not free in time.
  '57014', // The statement was cancelled or timed out.
  '57P01', // The server is shutting down, or ended this session.
  '57P02', // The server crashed.
  '57P03', // The server is starting.
  '57P05', // The session stood idle for too long.
];

/** Node's codes for a network that fails. A name can vanish from DNS during a failover. */
const networkCodes = new Set([
  'EADDRNOTAVAIL',
  'EAI_AGAIN',
  'ECONNABORTED',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTDOWN',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'ENOTFOUND',
  'EPIPE',
  'ETIMEDOUT',
]);

/** pg and pg-pool give no code to their own errors for a lost or silent connection, only these words. */
const lostConnection =
  /^(Connection terminated|Query read timeout|timeout expired|timeout exceeded when trying to connect|Client .* is not queryable)/;

export function isTransient(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return transientStates.some((state) => error.code?.startsWith(state));
  if (!(error instanceof Error)) return false;
  const { code = '', syscall } = error as NodeJS.ErrnoException;
  // A Unix socket's file is missing while its server restarts.
  const socketIsGone = code === 'ENOENT' && syscall === 'connect';
  return networkCodes.has(code) || socketIsGone || lostConnection.test(error.message);
}
