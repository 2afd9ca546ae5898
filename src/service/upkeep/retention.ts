import { Alarm } from '../../runtime/clock.js';
import { applyRetention, readKeepResultsMs, writeKeepResultsMs } from '../../store/retention.js';
import { withScopeLock } from '../../store/scope.js';
import type { Context } from '../context.js';

const firstAfterMs = 100;
const usualEveryMs = 60_000;
/** A store in memory is held to a size, and can outgrow it in seconds. */
const memoryEveryMs = 5000;
/** The simulator lengthens the engine's timers to play days quickly, and retention keeps in step with them. */
const renewalsPerRound = 100;

/** The time is kept in the store, since any process may apply retention to this project. One that states none changes nothing. */
export async function applyKeepResults({ scope, settings, project, audit }: Context): Promise<void> {
  const keepResultsMs = settings.keepResults;
  if (keepResultsMs === undefined) return;
  await withScopeLock(scope, async (trx) => {
    if ((await readKeepResultsMs(trx, scope)) === keepResultsMs) return;
    await writeKeepResultsMs(trx, scope, keepResultsMs);
    await audit(trx, { action: 'keepResults', subject: project, details: { keepResultsMs } });
  });
}

/** Applies retention while the process is sending. A round that fails is reported, and the next makes up for it. */
export class RetentionTimer {
  readonly #context: Context;
  readonly #alarm: Alarm;
  readonly #everyMs: number;
  #round = Promise.resolve();
  #stopped = false;

  /** `simulated` is given under the simulator, with its engine's timing if that is not the usual. */
  constructor(context: Context, simulated?: { timing?: { renewMs: number } }) {
    this.#context = context;
    this.#alarm = new Alarm(context.clock, () => {
      this.#round = this.#runRound();
    });
    if (simulated?.timing) this.#everyMs = Math.max(usualEveryMs, simulated.timing.renewMs * renewalsPerRound);
    else this.#everyMs = context.scope.db.dialect.kind === 'memory' && !simulated ? memoryEveryMs : usualEveryMs;
  }

  start(): void {
    this.#alarm.by(this.#context.clock.monotonic() + firstAfterMs);
  }

  /** Resolves once a round that is under way has ended its current step. */
  stop(): Promise<void> {
    this.#stopped = true;
    this.#alarm.clear();
    return this.#round;
  }

  async #runRound(): Promise<void> {
    const { scope, clock, emit } = this.#context;
    let waitMs = this.#everyMs;
    try {
      await applyRetention(scope, () => this.#stopped);
    } catch (error) {
      // Told as transient and seldom, whatever its cause, so that it never ends the sends that are waiting.
      waitMs = Math.max(waitMs, usualEveryMs);
      const message = `Old data could not be removed. ${scope.db.failure(error).message}`;
      emit({ type: 'store-failed', message, transient: true });
    }
    if (!this.#stopped) this.#alarm.by(clock.monotonic() + waitMs);
  }
}
