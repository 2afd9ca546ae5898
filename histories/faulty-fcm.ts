// FCM's two routes: the faults that steps have set on them, and the ledger of what arrived.

import type { Effect, ModelAnswer } from '../src/emulator/model.js';
import type { Clock } from '../src/runtime/clock.js';
import type { Request } from './judge/evidence.js';
import type { Stage } from './stage.js';

/** What it does to a request, if it strikes. `request` is absent for a probe. */
export type FcmFault = (route: Request['route'], request: Sent | undefined) => Effect | undefined;

type Sent = Pick<Request, 'message' | 'target' | 'dryRun' | 'tag' | 'version' | 'nickname' | 'lifetimeMs'>;

interface Body {
  validate_only?: boolean;
  message: {
    token?: string;
    fid?: string;
    topic?: string;
    data?: { name?: string; version?: string; nickname?: string };
    android?: { ttl?: string; notification?: { tag?: string } };
  };
}

function readBody(text: string): Sent | undefined {
  const { message, validate_only: dryRun = false }: Body = JSON.parse(text);
  const name = message.data?.name;
  if (name === undefined && dryRun) return undefined;
  const tag = message.android?.notification?.tag;
  const ttl = message.android?.ttl;
  return {
    tag,
    nickname: message.data?.nickname,
    lifetimeMs: ttl === undefined ? undefined : 1000 * Number.parseFloat(ttl),
    version: message.data?.version,
    message: name ?? '(a message with no name)',
    target: message.token ?? message.fid ?? `topic:${message.topic}`,
    dryRun,
  };
}

export class FaultyFcm {
  readonly faults = new Set<FcmFault>();
  /** The latest time at which a request is answered. */
  busyUntilMs = 0;
  /** The latest time at which FCM answered anything but 200. */
  troubledAtMs = 0;
  readonly #awaitingRequest: (() => void)[] = [];
  readonly #stage: Stage;

  constructor(stage: Stage) {
    this.#stage = stage;
    const routes = [
      ['old', stage.world.fcm],
      ['new', stage.world.newRoute],
    ] as const;
    for (const [route, fcm] of routes) {
      fcm.model.hook = ({ body }) => this.#effectOn(route, body as string);
      fcm.watchers.push((body, answer, atMs, sender) => this.#record(route, body, answer, atMs, sender));
    }
  }

  nextRequest(): Promise<void> {
    return new Promise((resolve) => this.#awaitingRequest.push(resolve));
  }

  #effectOn(route: Request['route'], body: string): Effect | undefined {
    if (this.faults.size === 0) return undefined;
    const sent = readBody(body);
    for (const fault of this.faults) {
      const effect = fault(route, sent);
      if (effect) return effect;
    }
    return undefined;
  }

  #record(route: Request['route'], body: string, answer: ModelAnswer, atMs: number, sender: Clock): void {
    const { evidence, processes } = this.#stage;
    const { timeoutMs } = evidence.terms;
    const timedOut = answer.kind === 'hang' || answer.kind === 'headers-only' || answer.latencyMs > timeoutMs;
    const status = answer.kind === 'answer' && !timedOut ? answer.status : 0;
    const answeredAtMs = atMs + (timedOut ? timeoutMs : answer.latencyMs);
    if (status !== 200) this.troubledAtMs = Math.max(this.troubledAtMs, answeredAtMs);
    const sent = readBody(body);
    if (!sent && status !== 200 && route === 'old') evidence.failedProbesAtMs.push(atMs);
    if (!sent && status === 200) evidence.acceptedProbesAtMs.push(atMs);
    if (!sent) return;
    for (const resolve of this.#awaitingRequest.splice(0)) resolve();
    this.busyUntilMs = Math.max(this.busyUntilMs, answeredAtMs);
    const retryAfter = answer.headers['retry-after'];
    const process = processes.findIndex(({ clock }) => clock === sender);
    evidence.requests.push({
      ...sent,
      atMs,
      answeredAtMs,
      route,
      process,
      lastCommitAtMs: processes[process]?.lastCommitAtMs ?? 0,
      delivered: answer.delivered,
      status,
      unprocessed: answer.kind === 'refuse-stream' && !timedOut,
      body: answer.body,
      retryAfterMs: retryAfter === undefined || status === 0 ? undefined : Number(retryAfter) * 1000,
    });
  }
}
