import type { Answers, Refusal, Verdict } from '../../fcm/transport.js';

/** With so many in a row, the project is probably at fault, and sending waits for a probe to tell. */
const manyInARow = 10;
/** So many 404s in a row that are about no target suggest a wrong project or URL. A campaign halts by itself sooner. */
const maxNotFound = 100;

interface Suspect {
  id: number;
  refusal: Refusal;
  latencyMs: number;
  /** Requests with this id or a higher one were sent after the refusal came. */
  laterFromId: number;
}

/**
 * Refusals that seem to be about the whole project, such as a 403 with no FCM code, kept back until it is known whose
 * fault they are. They were their rows' own if FCM accepts a request that was sent after they came.
 */
export class ProjectSuspects {
  /** In the order that they came. */
  readonly #kept: Suspect[] = [];
  #everKept = 0;
  #inARow = 0;
  #notFoundInARow = 0;

  get count(): number {
    return this.#kept.length;
  }

  get everKept(): number {
    return this.#everKept;
  }

  get areMany(): boolean {
    return this.#kept.length > 0 && this.#inARow >= manyInARow;
  }

  get latest(): Refusal | undefined {
    return this.#kept.at(-1)?.refusal;
  }

  /** Keeps the suspects among these answers. Returns the others, and any earlier suspects that they have cleared. */
  screen(answers: Answers, nextId: number): Answers {
    const { ids, verdicts, latenciesMs } = answers;
    if (this.#kept.length === 0 && !verdicts.some(mayBlameProject)) {
      this.#inARow = 0;
      this.#notFoundInARow = 0;
      return answers;
    }
    const passed = noAnswers();
    for (const [index, verdict] of verdicts.entries()) {
      const id = ids[index] as number;
      const latencyMs = latenciesMs[index] as number;
      const isNotFound = typeof verdict !== 'string' && verdict.kind === 'not-found';
      this.#notFoundInARow = isNotFound ? this.#notFoundInARow + 1 : 0;
      if (mayBlameProject(verdict) && (!isNotFound || this.#notFoundInARow > maxNotFound)) {
        this.#kept.push({ id, refusal: verdict, latencyMs, laterFromId: nextId });
        this.#everKept++;
        this.#inARow++;
        continue;
      }
      if (typeof verdict === 'string') this.#clearBy(id, passed);
      add(passed, id, verdict, latencyMs);
    }
    return passed;
  }

  /** Gives up those that were already kept when `everKept` had this value, as their rows' own refusals. */
  blameRows(everKept: number): Answers {
    const keptSince = this.#everKept - everKept;
    this.#inARow = keptSince;
    return this.#release(Math.max(0, this.#kept.length - keptSince), asRowsOwn, noAnswers());
  }

  /** Gives them all up as the project's, so that their rows stay pending. */
  blameProject(): Answers {
    this.#inARow = 0;
    return this.#release(this.#kept.length, (refusal) => ({ ...refusal, kind: 'project' }), noAnswers());
  }

  #clearBy(acceptedId: number, into: Answers): void {
    this.#inARow = 0;
    const firstUncleared = this.#kept.findIndex(({ laterFromId }) => laterFromId > acceptedId);
    this.#release(firstUncleared < 0 ? this.#kept.length : firstUncleared, asRowsOwn, into);
  }

  #release(count: number, verdictOf: (refusal: Refusal) => Refusal, into: Answers): Answers {
    for (const { id, refusal, latencyMs } of this.#kept.splice(0, count)) add(into, id, verdictOf(refusal), latencyMs);
    return into;
  }
}

const mayBlameProject = (verdict: Verdict): verdict is Refusal =>
  typeof verdict !== 'string' && (verdict.kind === 'project' || verdict.kind === 'not-found');

const asRowsOwn = (refusal: Refusal): Refusal =>
  refusal.kind === 'project' ? { ...refusal, kind: 'denied' } : refusal;

const noAnswers = (): Answers => ({ ids: [], verdicts: [], latenciesMs: [] });

function add({ ids, verdicts, latenciesMs }: Answers, id: number, verdict: Verdict, latencyMs: number): void {
  ids.push(id);
  verdicts.push(verdict);
  latenciesMs.push(latencyMs);
}
