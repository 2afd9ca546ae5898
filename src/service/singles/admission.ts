import { closedError, haltError, PushpaceError } from '../../contract/errors.js';
import { maxWaitingForRoom, type NumberedRequest } from '../../contract/singles.js';
import type { Context } from '../context.js';
import { checkRoomForSingles } from '../upkeep/store-room.js';

const sizeCheckEveryMs = 5000;

/**
 * The one place that decides whether a single send is taken, whichever interface it came by.
 *
 * Nothing is taken while the service is closed or halted, or while the store is failing or over its limit. Otherwise
 * there is room up to `maxBacklog`. A request that finds no room is refused, unless it asked to wait for some.
 */
export class Admission {
  /** By number, in the order of arrival. */
  readonly #waiting = new Map<number, NumberedRequest>();
  #lastTurn = Promise.resolve();
  #sizeCheckedAtMs = Number.NEGATIVE_INFINITY;
  #storeError: PushpaceError | undefined;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  get anyWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  /** Resolves, in the order of the calls, once the store's size is known. Decide and submit before any other `await`. */
  turn(): Promise<void> {
    this.#lastTurn = this.#lastTurn.then(() => this.#checkStore());
    return this.#lastTurn;
  }

  /** How many more may be taken now. */
  get room(): number {
    const { engine, settings } = this.#context;
    return !engine || this.#obstacle() ? 0 : Math.max(0, settings.maxBacklog - engine.pendingSingles);
  }

  /** Why there is no more room. */
  refusal(): PushpaceError {
    const { maxBacklog } = this.#context.settings;
    const waiters = this.#waiting.size >= maxWaitingForRoom ? `, and ${maxWaitingForRoom} more wait for room` : '';
    const full = `The backlog is at its limit of ${maxBacklog} messages (\`maxBacklog\`)${waiters}. Try again later`;
    return this.#obstacle() ?? new PushpaceError('backlog-full', full, { option: 'maxBacklog' });
  }

  /** Those that were waiting go first. Any request that is in neither list is waiting. */
  decide(requests: readonly NumberedRequest[]): { admitted: NumberedRequest[]; refused: NumberedRequest[] } {
    const { room } = this;
    const roomMayCome = (this.#obstacle()?.code ?? 'backlog-full') === 'backlog-full';
    const admitted: NumberedRequest[] = [];
    const refused: NumberedRequest[] = [];
    for (const request of this.#waiting.values()) {
      if (admitted.length < room) admitted.push(request);
      else if (roomMayCome) break;
      else refused.push(request);
      this.#waiting.delete(request.number);
    }
    for (const request of requests) {
      const mayWait = request.waitsForRoom && roomMayCome && this.#waiting.size < maxWaitingForRoom;
      if (admitted.length < room) admitted.push(request);
      else if (mayWait) this.#waiting.set(request.number, request);
      else refused.push(request);
    }
    return { admitted, refused };
  }

  /** Returns those that were waiting. */
  stopWaiting(numbers: readonly number[]): NumberedRequest[] {
    const stopped = numbers.flatMap((number) => this.#waiting.get(number) ?? []);
    for (const { number } of stopped) this.#waiting.delete(number);
    return stopped;
  }

  #obstacle(): PushpaceError | undefined {
    const { engine, closed } = this.#context;
    if (!engine || closed) return closedError();
    return this.#storeError ?? (engine.halt && haltError(engine.halt));
  }

  async #checkStore(): Promise<void> {
    const { clock, scope } = this.#context;
    if (clock.monotonic() - this.#sizeCheckedAtMs < sizeCheckEveryMs) return;
    try {
      await checkRoomForSingles(this.#context);
      this.#storeError = undefined;
    } catch (error) {
      this.#storeError = scope.db.failure(error);
    }
    this.#sizeCheckedAtMs = clock.monotonic();
  }
}
