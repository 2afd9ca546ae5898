// What the server takes, and for how long it waits. docs/server.md states each of these.
import { maxUploads } from '../contract/audiences.js';

import { maxBatchMessages } from '../contract/rest/messages.js';

const minuteMs = 60_000;

export const limits = {
  messageBytes: 256 * 1024,
  /** For batches, inline rows and other lists. */
  listBytes: 32 * 1024 * 1024,
  allBodiesBytes: 512 * 1024 * 1024,
  batchMessages: maxBatchMessages,
  /** The most rows that a lookup of one recipient gives. */
  recipientRows: 10_000,
  uploadBytes: 4e9,
  /** These two are for each project. */
  allUploadsBytes: 16e9,
  uploads: maxUploads,
  /** Each takes about a megabyte of a server's memory. */
  arrivingUploads: 64,
  uploadKeptMs: 60 * minuteMs,
  /** Audiences being read at one time, and those that may wait their turn. */
  readings: 4,
  waitingReadings: 1000,
  connections: 10_000,
  streamsPerConnection: 2000,
  /** Single sends whose callers are waiting, and the bytes of their messages. */
  held: 50_000,
  heldBytes: 256 * 1024 * 1024,
  holdMs: 10_000,
  /** The Node Admin SDK sends again after 15 s of silence. */
  maxSilentMs: 13_000,
  /** Thin clients: their unfinished sends, their sessions, and the events that wait in one session. */
  thinSends: 2_000_000,
  thinSessions: 10_000,
  thinEvents: 200_000,
  thinSessionKeptMs: minuteMs,
  /** A held poll keeps its client's process alive, so it is short. */
  thinHoldMs: 1000,
  headersMs: 10_000,
  bodyMs: minuteMs,
  uploadMs: 30 * minuteMs,
  /** Longer than a load balancer's usual minute, so that it is the one to close. */
  idleMs: 75_000,
  /** HAProxy's standard check takes up to 6 s to notice a server's going, and Docker kills a container after 10 s. */
  drainDelayMs: 8000,
  /** For the requests that are open when the port closes. */
  drainMs: 10_000,
};
