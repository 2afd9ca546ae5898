/** What became of a request that FCM did not accept. */
export interface Refusal {
  kind: RefusalKind;
  /** A short stable word: FCM's own error code where it gave one (`UNREGISTERED`), else ours (`TIMEOUT`). */
  reason: string;
  /** One short line for a person. It holds no key, bearer or whole device token. */
  detail?: string;
  /** FCM's HTTP status and body (cut to a bound), when there was an answer. */
  status?: number;
  body?: string;
  retryAfterMs?: number;
  /** The project's real quota a minute, when a `quota` refusal states it. */
  quotaPerMinute?: number;
}

export type RefusalKind =
  /** The target is dead. */
  | 'unregistered'
  /** FCM blames the token's form. Dead, unless nearly the whole campaign is refused. */
  | 'malformed'
  /** The token belongs to another project. */
  | 'other-project'
  /** A 404 that says nothing about the target, as for a wrong project or path. */
  | 'not-found'
  /** FCM blames the message: a bad field, or too large. */
  | 'payload'
  /** Worded as if the project may not send, when other requests show that it may. The engine decides this. */
  | 'denied'
  /** Final for this message, for any other reason, such as the project's APNs key. */
  | 'refused'
  /** A 429 that is known to be about one device or topic. */
  | 'target-rate'
  /** A 429 for the project's quota. */
  | 'quota'
  /** Any other 429. */
  | 'overload'
  /** A 5xx, a timeout or a cut connection: worth retrying, and it may have gone out. */
  | 'unclear'
  /** Provably never processed by FCM, so it can be sent again at once. */
  | 'unsent'
  /** Nothing can be sent: credentials, permission, the API switched off. */
  | 'project';

/** The name that FCM gave an accepted message, or the refusal. */
export type Verdict = string | Refusal;

export interface RequestBatch {
  /** The requests are numbered from here, in order. */
  firstId: number;
  bodies: string[];
  /** The monotonic time when the sender's lease ends. A request not written by then comes back `unsent`. */
  notAfter: number;
}

/** Verdicts in three parallel lists. They come as they arrive, whatever batch they were sent in. */
export interface Answers {
  ids: number[];
  verdicts: Verdict[];
  /** From the write to the verdict. */
  latenciesMs: number[];
}

/** Why nothing can be written. */
export interface Trouble {
  /** `project` needs a person (a refused key). `unreachable` may pass (FCM, the proxy or the token endpoint is down). */
  kind: 'project' | 'unreachable';
  reason: string;
  detail: string;
}

export interface TransportListener {
  /** Every request gets exactly one verdict, within the timeout. */
  answers(answers: Answers): void;
  /** `free()` has grown for a reason other than answers, such as a new connection. */
  ready(): void;
  /** Called when the trouble starts or changes, and with `undefined` when it is over. */
  trouble(trouble: Trouble | undefined): void;
}

/** How the engine reaches FCM. It dials nothing, and fetches no token, before the first `want`. */
export interface Transport {
  /** Streams that could be written to right now. */
  free(): number;
  /**
   * Says how many requests the gate would let go right now, counting those about to be sent. Called on every pass of
   * the gate, and with 0 when the work runs out. The pool opens connections ahead of this demand.
   */
  want(requests: number): void;
  /** Writes at once. The batch is no longer than `free()`. Never throws, and never calls the listener before returning. */
  send(batch: RequestBatch): void;
  /** Drops every connection and thread. No verdict follows. */
  close(): Promise<void>;
}

export type OpenTransport = (listener: TransportListener) => Transport;
