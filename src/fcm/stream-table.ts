// A workaround that lets finished streams die young.
//
// An HTTP/2 session keeps its open streams in a Map. As entries come and go V8 keeps replacing a Map's storage, and once
// the Map is old, so is each replacement. Discarded old storage is not looked at until a full collection, and until then
// it keeps alive every stream that it pointed to. So each stream is copied into the old heap, at about a tenth of a
// request's CPU time. Giving the session a new, young Map every so often avoids that.
import type { ClientHttp2Session } from 'node:http2';
import { isMap } from 'node:util/types';

/** Often enough that a busy connection's Map does not live through two collections. */
const requestsPerTable = 64;

interface SessionState {
  streams: Map<number, unknown>;
}

/** Node does not document this field, so nothing is done on a version that lacks it. */
export function stateOf(session: ClientHttp2Session): SessionState | undefined {
  const key = Object.getOwnPropertySymbols(session).find(({ description }) => description === 'state');
  const state = key && Reflect.get(session, key);
  return isMap(state?.streams) ? state : undefined;
}

/** Returns a function to call before each of the session's requests. */
export function keepStreamTableYoung(session: ClientHttp2Session): () => void {
  const state = stateOf(session);
  let requests = 0;
  return () => {
    requests++;
    if (!state || requests % requestsPerTable !== 0) return;
    const NodeMap = state.streams.constructor as MapConstructor;
    state.streams = new NodeMap(state.streams);
  };
}
