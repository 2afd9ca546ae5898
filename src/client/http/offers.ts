import { type ErrorJson, errorFromJson, errorToJson, PushpaceError } from '../../contract/errors.js';
import type { ServiceEvent } from '../../contract/events.js';
import type { Api } from '../../contract/rest/api.js';
import { groupsOf, maxSendsPerCall } from '../../contract/rest/thin.js';
import { maxWaitingForRoom, type NumberedRequest } from '../../contract/singles.js';
import { within } from '../../runtime/waiting.js';
import { Outage } from './outage.js';
import type { Session } from './session.js';

interface Entry {
  request: NumberedRequest;
  /** An offer of it is under way. */
  offered: boolean;
  /** An offer of it got no answer. It may be in the store, or still on its way there, so only a receipt ends the doubt. */
  inDoubt: boolean;
  recalled: boolean;
}

/** With JSON's escapes, a body then stays under the 1 MB that nginx allows by default. */
const maxCharsPerOffer = 500_000;
/** As a backlog's default limit. It bounds the client's memory while its server is out of reach. */
const maxQueued = 1_000_000;
const roomCheckEveryMs = 100;
const minSendsPerRoomCheck = 100;
const recallLimitMs = 3000;

/**
 * A thin client's sends, until the server has stored or refused them.
 *
 * One offer is under way at a time, which keeps their order and lets the next one grow meanwhile. An offer with no
 * answer is made again: the store knows each send by its client and number, and takes it once. Sends that wait for room
 * wait here, and the first of them are offered again every so often.
 */
export class Offers {
  /** Both are by number, in order. An entry stays until it has its answer. */
  readonly #queued = new Map<number, Entry>();
  readonly #waitingForRoom = new Map<number, Entry>();
  #roomCheck = { atMs: 0, size: minSendsPerRoomCheck };
  #underWay: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #outage: Outage;
  readonly #api: Api;
  readonly #session: Session;
  readonly #emit: (event: ServiceEvent) => void;

  constructor(api: Api, session: Session, emit: (event: ServiceEvent) => void) {
    this.#api = api;
    this.#session = session;
    this.#emit = emit;
    this.#outage = new Outage(emit);
  }

  add(requests: readonly NumberedRequest[]): void {
    if (this.#queued.size + requests.length > maxQueued)
      throw new PushpaceError('backlog-full', `${maxQueued} messages are waiting for the server. Try again later`);
    for (const request of requests)
      this.#queued.set(request.number, { request, offered: false, inDoubt: false, recalled: false });
    // The rest of this turn's sends are about to be added.
    queueMicrotask(() => this.#offerNext());
  }

  /** As `recallSingles`. It throws if the server does not say in time whether it has them. */
  async recall(numbers: readonly number[]): Promise<void> {
    const unanswered = () => numbers.flatMap((number) => this.#entryOf(number) ?? []);
    for (const entry of unanswered()) {
      entry.recalled = true;
      // Only the server knows whether a key was taken before.
      if (entry.request.key !== undefined) {
        this.#waitingForRoom.delete(entry.request.number);
        this.#queued.set(entry.request.number, entry);
      } else if (!entry.offered && !entry.inDoubt) this.#drop(entry);
    }
    const giveUpAtMs = performance.now() + recallLimitMs;
    while (unanswered().length > 0 && performance.now() < giveUpAtMs) {
      this.#offerNext();
      await within(
        giveUpAtMs - performance.now(),
        this.#underWay ?? new Promise((next) => setTimeout(next, roomCheckEveryMs)),
      );
    }
    const left = unanswered();
    for (const entry of left) this.#drop(entry);
    if (left.length > 0) throw new PushpaceError('store-failed', 'The server has not answered');
  }

  close(): void {
    this.#queued.clear();
    this.#waitingForRoom.clear();
    clearTimeout(this.#timer);
  }

  #entryOf(number: number): Entry | undefined {
    return this.#queued.get(number) ?? this.#waitingForRoom.get(number);
  }

  #remove(number: number): void {
    this.#queued.delete(number);
    this.#waitingForRoom.delete(number);
  }

  #drop({ request: { number } }: Entry): void {
    this.#remove(number);
    this.#session.forget(number);
  }

  #offerNext(): void {
    if (this.#underWay) return;
    clearTimeout(this.#timer);
    const untilCheckMs = this.#roomCheck.atMs - performance.now();
    const checksRoom = this.#waitingForRoom.size > 0 && untilCheckMs <= 0;
    const entries = checksRoom
      ? firstOf(this.#waitingForRoom.values(), this.#roomCheck.size)
      : firstOf(this.#notBehindWaiters(), maxSendsPerCall);
    if (entries.length > 0) {
      this.#underWay = this.#offer(entries, checksRoom).then(() => {
        this.#underWay = undefined;
        this.#offerNext();
      });
    } else if (this.#waitingForRoom.size > 0) this.#timer = setTimeout(() => this.#offerNext(), untilCheckMs).unref();
  }

  /** A queued send that would wait for room goes behind those that do already. */
  *#notBehindWaiters(): Generator<Entry> {
    for (const entry of this.#queued.values()) {
      const joinsWaiters = this.#waitingForRoom.size > 0 && !entry.inDoubt && this.#mayWait(entry);
      if (joinsWaiters) this.#wait(entry);
      else yield entry;
    }
  }

  #mayWait({ request, recalled }: Entry): boolean {
    const hasPlace = this.#waitingForRoom.size < maxWaitingForRoom || this.#waitingForRoom.has(request.number);
    return request.waitsForRoom === true && !recalled && hasPlace;
  }

  #wait(entry: Entry): void {
    this.#queued.delete(entry.request.number);
    this.#waitingForRoom.set(entry.request.number, entry);
  }

  async #offer(entries: Entry[], checksRoom: boolean): Promise<void> {
    const requests = entries.map(({ request }) => request);
    for (const entry of entries) entry.offered = true;
    this.#session.expect(requests);
    const refusals = await this.#call(requests);
    for (const entry of entries) entry.offered = false;
    if (checksRoom) {
      const taken = requests.length - refusals.reduce((sum, { numbers }) => sum + numbers.length, 0);
      const size = Math.min(maxSendsPerCall, Math.max(minSendsPerRoomCheck, 2 * taken));
      this.#roomCheck = { size, atMs: performance.now() + (refusals.length > 0 ? roomCheckEveryMs : 0) };
    }
    const failures = refusals.filter((refusal) => !this.#judge(refusal));
    if (failures[0]) await this.#outage.failed(errorFromJson(failures[0].error));
    else this.#outage.end();
  }

  /** Tells the receipts, and resolves with the refusals. */
  async #call(requests: NumberedRequest[]): Promise<Declined[]> {
    const reply = await this.#api
      .offerSends({ ...this.#session.call, groups: groupsOf(requests) })
      .catch((error: PushpaceError) => error);
    if (reply instanceof Error) {
      const numbers = requests.map(({ number }) => number);
      return [{ numbers, error: errorToJson(reply), ofWholeCall: true }];
    }
    for (const event of reply.events)
      if (event.type === 'singles-stored') for (const number of event.numbers) this.#remove(number);
    this.#session.hear(reply);
    return reply.events.filter((event) => event.type === 'singles-refused');
  }

  /** Refuses each send, has it wait for room, or leaves it to be offered again. Returns false if any is left so. */
  #judge({ numbers, error, ofWholeCall, maybeStored }: Declined): boolean {
    const mayBeTaken = maybeStored || error.code === 'closed' || (ofWholeCall && error.code === 'store-failed');
    // The server looks for an earlier offer of a send only if it gets as far as its store.
    const hasLooked = !ofWholeCall && error.code !== 'store-failed';
    const refused: number[] = [];
    const unsure: number[] = [];
    let isAnswered = true;
    for (const entry of numbers.flatMap((number) => this.#entryOf(number) ?? [])) {
      if (mayBeTaken || (entry.inDoubt && !hasLooked)) {
        entry.inDoubt = true;
        isAnswered = false;
      } else if (error.code === 'backlog-full' && this.#mayWait(entry)) this.#wait(entry);
      else {
        this.#drop(entry);
        const recalledWhileWaiting = error.code === 'backlog-full' && entry.recalled && entry.request.waitsForRoom;
        // A key that stands for another message refuses the earlier offer too.
        if (entry.inDoubt && error.code !== 'conflict') unsure.push(entry.request.number);
        else if (!recalledWhileWaiting) refused.push(entry.request.number);
      }
    }
    if (refused.length > 0) this.#emit({ type: 'singles-refused', numbers: refused, error });
    if (unsure.length > 0) {
      const message = `The server gave no answer to a first offer, and refused a second: ${error.message}`;
      this.#emit({
        type: 'singles-refused',
        numbers: unsure,
        error: { code: 'store-failed', message },
        maybeStored: true,
      });
    }
    return isAnswered;
  }
}

interface Declined {
  numbers: number[];
  error: ErrorJson;
  /** The call itself failed, or was refused before the service saw it. */
  ofWholeCall?: boolean;
  maybeStored?: boolean;
}

/** As many as fit one offer. */
function firstOf(entries: Iterable<Entry>, maxSends: number): Entry[] {
  const first: Entry[] = [];
  let chars = 0;
  for (const entry of entries) {
    first.push(entry);
    const { message, target, key = '', replaceKey = '' } = entry.request;
    chars += message.length + target.length + key.length + replaceKey.length;
    if (first.length >= maxSends || chars >= maxCharsPerOffer) break;
  }
  return first;
}
