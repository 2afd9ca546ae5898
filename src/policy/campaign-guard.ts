/** A campaign's first rows go alone, and the rest wait this long at most for their answers. */
export const canarySize = 50;
export const canaryWaitMs = 2000;
/** With more sound answers than this, fewer than 90% of 50 are refusals. */
const maxSound = canarySize / 10;

interface Kept<Suspect> {
  id: number;
  suspect: Suspect;
}

/**
 * Tells a few bad targets from a bad campaign: 90% of 50 answers in a row refused for the token's form, its project or
 * the payload. Such refusals are kept back until later answers clear the campaign, so a halt condemns no target.
 */
export class CampaignGuard<Suspect> {
  /** The longest run of latest answers that could still reach 90%. `undefined` stands for a sound answer. */
  #run: (Kept<Suspect> | undefined)[] = [];
  #sound = 0;
  /** Out of the run, but only for sound answers to earlier requests, which say nothing of the rows that followed. */
  #overtaken: Kept<Suspect>[] = [];
  #latestSoundId = -1;

  get holding(): boolean {
    return this.#run.length > this.#sound || this.#overtaken.length > 0;
  }

  /** Whether the answers so far point at the campaign, though they may be too few to halt it. */
  get suspicious(): boolean {
    return this.#overtaken.length > 0 || this.#sound <= this.#run.length / 10;
  }

  /**
   * Returns true when the campaign is at fault. `id` counts up in the order of sending. `release` gets each suspect that
   * is now known to stand alone.
   */
  note(id: number, suspect: Suspect | undefined, release: (suspect: Suspect) => void): boolean {
    if (suspect === undefined) this.#latestSoundId = Math.max(this.#latestSoundId, id);
    if (suspect === undefined && this.#run.length === maxSound && !this.holding) return false;
    this.#run.push(suspect === undefined ? undefined : { id, suspect });
    if (suspect === undefined) this.#sound++;
    while (this.#sound > maxSound) {
      const oldest = this.#run.shift();
      if (oldest === undefined) this.#sound--;
      else this.#overtaken.push(oldest);
    }
    for (let first = this.#overtaken[0]; first && first.id < this.#latestSoundId; first = this.#overtaken[0]) {
      this.#overtaken.shift();
      release(first.suspect);
    }
    return this.#run.length >= canarySize;
  }

  takeSuspects(): Suspect[] {
    const kept = [...this.#overtaken.splice(0), ...this.#run.splice(0)];
    this.#sound = 0;
    return kept.flatMap((one) => (one ? [one.suspect] : []));
  }
}
