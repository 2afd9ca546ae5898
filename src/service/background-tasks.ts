import type { Context } from './context.js';

const retryMs = 1000;

/** Work on the store that nobody waits for. It is done in order, and tried again for as long as the store fails. */
export class BackgroundTasks {
  #last = Promise.resolve();
  #finishing = false;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  add(work: () => Promise<unknown>): void {
    const { scope, clock, emit } = this.#context;
    this.#last = this.#last.then(async () => {
      for (;;) {
        try {
          return void (await work());
        } catch (error) {
          const { message, cause } = scope.db.failure(error);
          const passing = scope.db.dialect.passing(cause);
          emit({ type: 'store-failed', message, passing });
          if (!passing || this.#finishing) return;
          await new Promise<void>((resolve) => clock.after(retryMs, resolve));
        }
      }
    });
  }

  /** Gives each errand one more try, and any that they add. */
  async finish(): Promise<void> {
    this.#finishing = true;
    for (let last: unknown; last !== this.#last; await last) last = this.#last;
  }
}
