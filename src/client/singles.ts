// The caller's side of single sends, for the library and the server alike: checks them, hands them over in groups,
// and gives each caller its own answer.
import type { Duration } from '../contract/duration.js';
import { invalid, PushpaceError } from '../contract/errors.js';
import { readLane, readSpanMs } from '../contract/readers.js';
import { flag, optional } from '../contract/values.js';
import { parseMessage } from '../message/parse.js';
import { type Lane, normalLane } from '../policy/lanes.js';
import type { Receipt, Service, SingleRequest, SingleResult } from '../service/index.js';

export interface SendOptions {
  priority?: Lane;
  /** A second message with this key is not sent, and gets the first one's outcome. Keys are kept for a day. */
  key?: string;
  /** A later message to the same target with this key supersedes this one, if it is still waiting. */
  replaceKey?: string;
  expires?: Duration;
  atMostOnce?: boolean;
  dryRun?: boolean;
}

function readKey(value: unknown): string {
  if (typeof value !== 'string' || value === '' || value.length > 1024)
    throw invalid('must be text of 1 to 1,024 characters');
  return value;
}

/** Throws `invalid-input`, naming the field. */
export function checkSingle(input: unknown, options: SendOptions): SingleRequest {
  const { message, target, validateOnly } = parseMessage(input);
  if (!target) throw invalid('message needs a target: one of token, fid, topic or condition');
  return {
    kind: target.kind,
    target: target.target,
    message: JSON.stringify(message),
    lane: optional('priority', options.priority, readLane) ?? normalLane,
    key: optional('key', options.key, readKey),
    replaceKey: optional('replaceKey', options.replaceKey, readKey),
    expiresMs: optional('expires', options.expires, readSpanMs),
    atMostOnce: optional('atMostOnce', options.atMostOnce, flag),
    dryRun: validateOnly || optional('dryRun', options.dryRun, flag),
  };
}

/** Where there is no receipt, `refusal` says why. A repeat adds nothing, so it gets its receipt even then. */
export async function submitOrFind(
  service: Pick<Service, 'submit' | 'repeats'>,
  requests: SingleRequest[],
): Promise<{ receipts: (Receipt | undefined)[]; refusal?: unknown }> {
  try {
    return { receipts: await service.submit(requests) };
  } catch (refusal) {
    const storeAnswers = refusal instanceof PushpaceError && ['halted', 'backlog-full'].includes(refusal.code);
    const worthAsking = storeAnswers && requests.some(({ key }) => key !== undefined);
    return { refusal, receipts: worthAsking ? await service.repeats(requests).catch(() => []) : [] };
  }
}

export const keyConflict = () => new PushpaceError('conflict', 'This key was already used for another message');

/** One caller. It hears `stored` and then `settled`, or `refused` alone. */
export interface Caller {
  readonly request: SingleRequest;
  stored(receipt: NonNullable<Receipt>): void;
  settled(result: SingleResult): void;
  refused(error: unknown): void;
}

/** A group is one message between threads and part of one commit, so it is kept short. */
const maxPerGroup = 500;

export class Singles {
  /** Callers that have not heard their last. */
  unfinished = 0;
  #group: Caller[] = [];
  readonly #stored = new Map<string, Caller[]>();
  /** Ends that were told before the group that they belong to had been answered. */
  readonly #early = new Map<string, SingleResult>();
  #groupsOut = 0;
  readonly #service: Pick<Service, 'submit' | 'repeats' | 'listen'>;
  readonly #onChange: () => void;

  /** `onChange` is called when `unfinished` leaves zero or goes down. */
  constructor(service: Pick<Service, 'submit' | 'repeats' | 'listen'>, onChange: () => void = () => {}) {
    this.#service = service;
    this.#onChange = onChange;
    service.listen((event) => {
      if (event.type !== 'singles') return;
      for (const result of event.results) this.#settle(result);
      onChange();
    });
  }

  /** Callers that come in one turn of the event loop are handed over together. */
  add(caller: Caller): void {
    if (this.unfinished++ === 0) this.#onChange();
    const size = this.#group.push(caller);
    if (size >= maxPerGroup) this.#handOver();
    else if (size === 1) setImmediate(() => this.#handOver());
  }

  /** Each stored message that has not settled, with those who are waiting for it. */
  get waiting(): ReadonlyMap<string, readonly Caller[]> {
    return this.#stored;
  }

  /** This caller hears no more. Its message is not affected. */
  forget(id: string, caller: Caller): void {
    const callers = this.#stored.get(id) ?? [];
    if (!callers.includes(caller)) return;
    if (callers.length > 1)
      this.#stored.set(
        id,
        callers.filter((other) => other !== caller),
      );
    else this.#stored.delete(id);
    this.unfinished--;
    this.#onChange();
  }

  #settle(result: SingleResult): void {
    const callers = this.#stored.get(result.id);
    if (this.#groupsOut > 0 && !callers) this.#early.set(result.id, result);
    this.#stored.delete(result.id);
    for (const caller of callers ?? []) {
      this.unfinished--;
      caller.settled(result);
    }
  }

  async #handOver(): Promise<void> {
    const callers = this.#group;
    if (callers.length === 0) return;
    this.#group = [];
    this.#groupsOut++;
    const { receipts, refusal } = await submitOrFind(
      this.#service,
      callers.map(({ request }) => request),
    );
    for (const [index, caller] of callers.entries()) {
      const receipt = receipts[index];
      if (!receipt) {
        this.unfinished--;
        caller.refused(receipt === null ? keyConflict() : refusal);
        continue;
      }
      this.#stored.get(receipt.id)?.push(caller) ?? this.#stored.set(receipt.id, [caller]);
      caller.stored(receipt);
      const early = this.#early.get(receipt.id);
      if (early) this.#settle(early);
    }
    if (--this.#groupsOut === 0 || this.#early.size > 100_000) this.#early.clear();
    this.#onChange();
  }
}
