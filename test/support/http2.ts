import { setImmediate } from 'node:timers/promises';

/**
 * Code that has awaited a session's or a stream's event is still inside nghttp2's callback. On Node 20, destroying the
 * session from there corrupts the heap, and the process then crashes in some later test.
 */
export async function destroySession(session) {
  await setImmediate();
  session.destroy();
}
