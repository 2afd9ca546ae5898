import type { Context } from '../context.js';

const retryMs = 1000;

/** Work on the store that nobody waits for. It is done in order, and tried again while its failure is transient. */
export class BackgroundTasks {
  /** Resolves when every task added so far has ended. */
  #tail = Promise.resolve();
  #finishing = false;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  add(task: () => Promise<unknown>): void {
    this.#tail = this.#tail.then(() => this.#run(task));
  }

  /** Gives each task one more try, along with any tasks that those add. */
  async finish(): Promise<void> {
    this.#finishing = true;
    let awaited: Promise<void>;
    do {
      awaited = this.#tail;
      await awaited;
    } while (awaited !== this.#tail);
  }

  async #run(task: () => Promise<unknown>): Promise<void> {
    const { scope, clock, emit } = this.#context;
    for (;;) {
      try {
        await task();
        return;
      } catch (error) {
        const transient = scope.db.isTransient(error);
        emit({ type: 'store-failed', message: scope.db.failure(error).message, transient });
        if (!transient || this.#finishing) return;
        await new Promise<void>((resolve) => clock.after(retryMs, resolve));
      }
    }
  }
}
