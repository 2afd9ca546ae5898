import { type AnswerName, fixedReplies, jsonHeaders, permissionDenied, projectQuota, type Reply } from './answers.js';
import { Bearers } from './bearers.js';
import { type Digest, digestOf, seededRandom } from './chance.js';
import { Fates, type TargetFate } from './fates.js';
import { FaultRule, retryAfterHeader } from './faults.js';
import { latencyOf } from './latency.js';
import { Ledger, type LedgerMode, type RecordedRequest } from './ledger.js';
import { DeviceWindow, Load, QuotaBucket } from './limits.js';
import { type ReadRequest, readRequest } from './message.js';
import { type Fault, type ModelSettings, modelSchema, parseSettings } from './settings.js';

export interface ModelRequest {
  project: string;
  /** The access token, without `Bearer `. */
  bearer?: string;
  /** JSON text, or the parsed request. */
  body: string | object;
  headers?: RecordedRequest['headers'];
}

const nonAnswers = ['hang', 'headers-only', 'cut', 'reset-stream', 'refuse-stream'] as const;

export interface ModelAnswer extends Reply {
  /** Anything but `answer` leaves the sender without a whole one. */
  kind: 'answer' | (typeof nonAnswers)[number];
  latencyMs: number;
  delivered: boolean;
}

/** What a fault does, without the part that says when. */
export type Effect = Pick<Fault, 'answer' | 'retryAfter' | 'deliver' | 'latencyMs' | 'status' | 'body'>;

export interface HookRequest extends Omit<ReadRequest, 'refusal'>, ModelRequest {
  now: number;
  /** Since the first request. */
  elapsedMs: number;
  /** How many requests came before this one. */
  index: number;
}

/** Runs before the scripted faults. Return nothing to leave the request alone. */
export type Hook = (request: HookRequest) => Effect | AnswerName | undefined;

export interface ModelOptions extends Partial<ModelSettings> {
  ledger?: LedgerMode;
  hook?: Hook;
  /** Chance, in [0, 1). By default it comes from `seed`. */
  random?: () => number;
}

const fateAnswers = {
  dead: 'unregistered',
  malformed: 'invalid-token',
  otherProject: 'sender-id-mismatch',
  badApnsKey: 'third-party-auth',
  hot: 'device-rate',
} as const;

const accept: Effect = { answer: 'ok' };
const noHeaders = {};

const freshLimits = () => ({
  quota: new QuotaBucket(),
  load: new Load(),
  deviceMinute: new DeviceWindow(60_000),
  deviceHour: new DeviceWindow(3_600_000),
});

/**
 * FCM with no I/O: a request and the time go in, an answer comes out. The first of these that applies decides the answer:
 * the access token and project, the hook, the quota, the scripted faults, the capacity, the message, and the target.
 */
export class FcmModel {
  readonly ledger: Ledger;
  readonly bearers = new Bearers();
  hook: Hook | undefined;
  #current: ModelSettings;
  #fates: Fates;
  #rules: FaultRule[];
  #quotaReply: Reply;
  #random: () => number;
  readonly #givenRandom: (() => number) | undefined;
  #limits = freshLimits();
  #messageCount = 0;

  constructor({ ledger, hook, random, ...settings }: ModelOptions = {}) {
    this.#current = parseSettings(modelSchema, settings);
    this.ledger = new Ledger(ledger);
    this.hook = hook;
    this.#givenRandom = random;
    this.#random = random ?? seededRandom(this.#current.seed);
    this.#fates = new Fates(this.#current);
    this.#rules = this.#freshRules();
    this.#quotaReply = projectQuota(this.#current.quotaPerMinute);
  }

  get settings(): Readonly<ModelSettings> {
    return this.#current;
  }

  /** Replaces the named settings and keeps the rest. */
  update(changes: Partial<ModelSettings>): void {
    const next = parseSettings(modelSchema, { ...this.#current, ...changes });
    this.#fates = new Fates(next);
    this.#current = next;
    this.#quotaReply = projectQuota(next.quotaPerMinute);
    if ('faults' in changes) this.#rules = this.#freshRules();
  }

  /** Forgets all traffic, so that the next request is the first. Settings and access tokens stay. */
  reset(): void {
    this.ledger.reset();
    this.#limits = freshLimits();
    this.#rules = this.#freshRules();
    this.#random = this.#givenRandom ?? seededRandom(this.#current.seed);
  }

  fateOf(target: string): TargetFate {
    return this.#fates.of(target, digestOf(target));
  }

  isLive(target: string): boolean {
    return this.fateOf(target) === 'live';
  }

  /** `now` is in Unix milliseconds. The request is in the ledger from this moment, whatever the latency. */
  handle(request: ModelRequest, now: number): ModelAnswer {
    const elapsedMs = Math.max(0, now - (this.ledger.firstAt ?? now));
    const read = readRequest(request.body, this.#current.maxPayloadBytes);
    const digest = digestOf(read.target);
    this.#limits.load.arrive(elapsedMs);

    const denial = this.#deny(request, now);
    const effect = denial ?? this.#decide(request, read, digest, now, elapsedMs);
    const answer = this.#answerFor(effect, request.project, read, digest, now, elapsedMs);
    if (!denial && answer.status !== 429 && answer.kind !== 'refuse-stream') this.#limits.quota.spend();

    const { project, body, headers = noHeaders } = request;
    const { target, message, validateOnly } = read;
    const status = answer.kind === 'answer' ? answer.status : 0;
    const { delivered } = answer;
    this.ledger.record({ at: now, status, delivered, project, target, message, validateOnly, body, headers }, digest);
    return answer;
  }

  /** Each rule has a seed of its own, so that two rules with a share do not pick the same targets. */
  #freshRules(): FaultRule[] {
    return this.#current.faults.map((fault, index) => new FaultRule(fault, this.#current.seed + 7919 * (index + 1)));
  }

  #deny({ project, bearer }: ModelRequest, now: number): Effect | undefined {
    const { requireBearer, projectId } = this.#current;
    const answer = requireBearer ? this.bearers.refusal(bearer, now) : undefined;
    if (answer) return { answer };
    return projectId !== null && project !== projectId ? { answer: 'permission-denied' } : undefined;
  }

  #decide(request: ModelRequest, read: ReadRequest, digest: Digest, now: number, elapsedMs: number): Effect {
    const quotaWaitMs = this.#limits.quota.waitMs(elapsedMs, this.#current);
    const hooked = this.hook?.({ ...request, ...read, now, elapsedMs, index: this.ledger.requests });
    if (hooked) return typeof hooked === 'string' ? { answer: hooked } : hooked;
    if (quotaWaitMs > 0) return { answer: 'project-quota', retryAfter: this.#quotaRetryAfter(quotaWaitMs) };
    for (const rule of this.#rules) if (rule.strikes(read.target, digest, elapsedMs, this.#random)) return rule.fault;
    const { capacityPerSecond, capacityAnswer } = this.#current;
    if (capacityPerSecond !== null && this.#limits.load.thisSecond > capacityPerSecond)
      return { answer: capacityAnswer };
    return accept;
  }

  #quotaRetryAfter(waitMs: number): Effect['retryAfter'] {
    const form = this.#current.quotaRetryAfter;
    if (form === 'seconds') return Math.ceil(waitMs / 1000);
    if (form === 'date') return { dateInSeconds: waitMs / 1000 };
    return form === 'junk' ? 'soon' : (form ?? undefined);
  }

  #answerFor(
    effect: Effect,
    project: string,
    read: ReadRequest,
    digest: Digest,
    now: number,
    elapsedMs: number,
  ): ModelAnswer {
    const name = effect.answer;
    // A fault cannot deliver a bad message, or to a dead device. A refused stream promises that nothing was done.
    const processed = name === 'ok' || (effect.deliver === true && name !== 'refuse-stream');
    const refusal = processed ? (read.refusal ?? this.#refuseTarget(read, digest, elapsedMs)) : undefined;
    const reply = name === 'ok' ? (refusal ?? this.#accepted(project, read, now)) : this.#replyNamed(name, project);
    const { retryAfter } = effect;
    return {
      kind: nonAnswers.find((kind) => kind === name) ?? 'answer',
      status: effect.status ?? reply.status,
      headers:
        retryAfter === undefined
          ? reply.headers
          : { ...reply.headers, 'retry-after': retryAfterHeader(retryAfter, now) },
      body: effect.body ?? reply.body,
      latencyMs: effect.latencyMs ?? latencyOf(this.#current, elapsedMs, this.#limits.load.perSecond, this.#random),
      delivered: processed && !refusal && !read.validateOnly,
    };
  }

  #replyNamed(name: AnswerName, project: string): Reply {
    if (name === 'project-quota') return this.#quotaReply;
    if (name === 'permission-denied') return permissionDenied(project);
    if (name in fixedReplies) return fixedReplies[name as keyof typeof fixedReplies];
    return { status: name === 'headers-only' ? 200 : 0, headers: jsonHeaders, body: '' };
  }

  #refuseTarget({ kind, target, validateOnly }: ReadRequest, digest: Digest, atMs: number): Reply | undefined {
    if (kind !== 'token' && kind !== 'fid') return undefined;
    const fate = this.#fates.of(target, digest);
    if (kind === 'fid' && (fate === 'malformed' || target.includes(':'))) return fixedReplies.unregistered;
    // A dry run stops short of APNs and of the device.
    if (validateOnly && (fate === 'live' || fate === 'badApnsKey' || fate === 'hot')) return undefined;
    if (fate !== 'live') return fixedReplies[fateAnswers[fate]];
    const admitted =
      this.#limits.deviceMinute.admits(digest, atMs, this.#current.devicePerMinute) &&
      this.#limits.deviceHour.admits(digest, atMs, this.#current.devicePerHour);
    return admitted ? undefined : fixedReplies['device-rate'];
  }

  #accepted(project: string, { kind, validateOnly }: ReadRequest, now: number): Reply {
    this.#messageCount++;
    let id = `${Math.floor(now)}${String(this.#messageCount % 1e6).padStart(6, '0')}`;
    if (kind === 'token' || kind === 'fid') id = validateOnly ? 'fake_message_id' : `0:${id}%31bd1c9631bd1c96`;
    const name = `${JSON.stringify(`projects/${project}`).slice(0, -1)}/messages/${id}"`;
    return { status: 200, headers: jsonHeaders, body: `{\n  "name": ${name}\n}\n` };
  }
}
