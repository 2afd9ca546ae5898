import { personIn } from '../../../store/caps/people.js';
import { deviceAt, type RowDigests } from '../../../store/people/row-digests.js';

const maxRows = 4000;

/** The people of some of an audience's rows. Each stands for `weight` rows. */
export interface SampledPeople {
  people: number[];
  weight: number;
}

/** Keeps every row of a small audience. Of a larger one it keeps 2,000 to 4,000, chosen by their devices' digests. */
export class PeopleSample {
  #rows: { lot: number; person: number }[] = [];
  #weight = 1;

  add(digests: RowDigests, slot: number): void {
    const lot = (digests[deviceAt(slot) + 1] as number) >>> 0;
    // An erased row has no digests, and would be in every sample.
    if (lot === 0 || lot % this.#weight !== 0) return;
    this.#rows.push({ lot, person: personIn(digests, slot) });
    if (this.#rows.length <= maxRows) return;
    this.#weight *= 2;
    this.#rows = this.#rows.filter((row) => row.lot % this.#weight === 0);
  }

  finish(): SampledPeople {
    return { people: this.#rows.map(({ person }) => person), weight: this.#weight };
  }
}
