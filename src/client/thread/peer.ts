// One end of a channel between two threads. Data is copied across. Functions and async iterables stay where they are,
// and are lent: the other end gets stand-ins that call back. An iterable moves only when it is pulled.
import { types } from 'node:util';
import { type ErrorCode, invalid, messageOf, PushpaceError } from '../../contract/errors.js';
import { Batched } from './batched.js';

type Callable = (...args: unknown[]) => unknown;
type Holder = Record<string, unknown>;

interface Loan {
  id: number;
  kind: 'function' | 'generator' | 'iterable' | 'batched';
  /** Where the stand-in goes. Keeping this apart means that no user's data can pass for a loan. */
  path: string[];
}

interface Parcel {
  values: Holder;
  loans: Loan[];
}

export type Frame =
  | ({ type: 'call'; call: number; loan: number } & Parcel)
  | ({ type: 'return'; call: number } & Parcel)
  | { type: 'throw'; call: number; code?: ErrorCode; message: string; stack?: string; cause?: unknown };

/** Deep enough for `prepare({ to: { rows } })`. Lists are never searched, so a batch costs only its copy. */
const maxDepth = 4;
const entryLoan = 0;

export class Peer {
  readonly #lent = new Map<number, Callable>();
  readonly #calls = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  #lastId = entryLoan;
  #failure: Error | undefined;
  readonly #post: (frame: Frame) => void;
  readonly #hooks: { entry?: (...args: never[]) => unknown; onBusy?(busy: boolean): void };

  /** `entry` answers the other end's `enter`. `onBusy` is told whether any call from this end is unanswered. */
  constructor(
    post: (frame: Frame) => void,
    hooks: { entry?: (...args: never[]) => unknown; onBusy?(busy: boolean): void },
  ) {
    this.#post = post;
    this.#hooks = hooks;
    if (hooks.entry) this.#lent.set(entryLoan, hooks.entry as Callable);
  }

  enter(...args: unknown[]): Promise<unknown> {
    return this.#call(entryLoan, args);
  }

  receive(frame: Frame): void {
    if (frame.type === 'call') return void this.#answer(frame);
    const call = this.#calls.get(frame.call);
    this.#calls.delete(frame.call);
    if (this.#calls.size === 0) this.#hooks.onBusy?.(false);
    if (frame.type === 'return') return call?.resolve(this.#unpack(frame)[0]);
    const { code, message, stack, cause } = frame;
    call?.reject(
      code ? new PushpaceError(code, message, cause ? { cause } : {}) : Object.assign(new Error(message), { stack }),
    );
  }

  /** Rejects every call that is waiting, and every later one. */
  fail(error: Error): void {
    this.#failure ??= error;
    for (const { reject } of this.#calls.values()) reject(error);
    this.#calls.clear();
    this.#lent.clear();
  }

  async #call(loan: number, args: unknown[]): Promise<unknown> {
    if (this.#failure) throw this.#failure;
    const [call, parcel] = [++this.#lastId, this.#pack(args)];
    try {
      try {
        this.#post({ type: 'call', call, loan, ...parcel });
      } catch (cause) {
        throw invalid('Only plain data can be sent: no functions, symbols or proxies', { cause });
      }
      if (this.#calls.size === 0) this.#hooks.onBusy?.(true);
      return await new Promise((resolve, reject) => this.#calls.set(call, { resolve, reject }));
    } finally {
      // An iterable is lent for the one call, which may have failed without reading it.
      for (const { id, kind } of parcel.loans) if (kind === 'iterable' || kind === 'batched') this.#lent.delete(id);
    }
  }

  async #answer(frame: Extract<Frame, { type: 'call' }>): Promise<void> {
    const { call, loan } = frame;
    try {
      const value = await this.#lent.get(loan)?.(...this.#unpack(frame));
      this.#post({ type: 'return', call, ...this.#pack([value]) });
    } catch (error) {
      const { code, cause } = error instanceof PushpaceError ? error : { code: undefined, cause: undefined };
      this.#post({
        type: 'throw',
        call,
        code,
        message: messageOf(error),
        stack: error instanceof Error ? error.stack : undefined,
        cause: cause instanceof Error ? new Error(messageOf(cause)) : cause,
      });
    }
  }

  #pack(list: unknown[]): Parcel {
    const loans: Loan[] = [];
    const lend = (kind: Loan['kind'], path: string[], make: (id: number) => Callable): undefined => {
      const id = ++this.#lastId;
      this.#lent.set(id, make(id));
      loans.push({ id, kind, path });
    };
    const visit = (value: unknown, path: string[]): unknown => {
      if (typeof value === 'function')
        return lend(types.isGeneratorFunction(value) ? 'generator' : 'function', path, () => value as Callable);
      if (typeof value !== 'object' || value === null) return value;
      if (value instanceof Batched) return lend('batched', path, (id) => this.#stepper(id, value.batches));
      if (Symbol.asyncIterator in value)
        return lend('iterable', path, (id) => this.#stepper(id, value as AsyncIterable<unknown>));
      if (path.length >= maxDepth || Object.prototype.toString.call(value) !== '[object Object]') return value;
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, [...path, key])]));
    };
    return { values: visit({ ...list }, []) as Holder, loans };
  }

  #stepper(id: number, iterable: AsyncIterable<unknown>): Callable {
    const iterator = iterable[Symbol.asyncIterator]();
    return async (goOn) => {
      let step: IteratorResult<unknown> | undefined;
      try {
        if (goOn) step = await iterator.next();
        else await iterator.return?.();
        return step;
      } finally {
        if (!step || step.done) this.#lent.delete(id);
      }
    };
  }

  #unpack({ values, loans }: Parcel): unknown[] {
    for (const { id, kind, path } of loans) {
      const holder = path.slice(0, -1).reduce((outer, key) => outer[key] as Holder, values);
      holder[path.at(-1) ?? ''] = this.#standIn(id, kind);
    }
    return Object.values(values);
  }

  #standIn(id: number, kind: Loan['kind']): unknown {
    const call = (...args: unknown[]) => this.#call(id, args);
    switch (kind) {
      case 'function':
        return call;
      case 'generator':
        return async function* (...args: unknown[]) {
          yield* (await call(...args)) as AsyncIterable<unknown>;
        };
      case 'iterable':
        return pull(call);
      case 'batched':
        return new Batched(pull(call) as AsyncIterable<unknown[]>);
    }
  }
}

async function* pull(step: (goOn: boolean) => Promise<unknown>): AsyncGenerator<unknown> {
  for (;;) {
    const next = (await step(true)) as IteratorResult<unknown> | undefined;
    if (!next || next.done) return;
    let left = true;
    try {
      yield next.value;
      left = false;
    } finally {
      if (left) await step(false);
    }
  }
}
