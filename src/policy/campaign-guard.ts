/** A campaign's first rows go alone, and the rest wait this long at most for their answers. */
export const canarySize = 50;
export const canaryWaitMs = 2000;
const mostCleared = canarySize / 10;

/**
 * Tells a few bad targets from a bad campaign: 90% of 50 answers in a row refused for the token's form, its project or
 * the payload. Such refusals are kept back until later answers clear the campaign, so a halt condemns no target.
 */
export class CampaignGuard<Suspect> {
  /** The longest run of latest answers that could still reach 90%. `undefined` stands for a sound answer. */
  #run: (Suspect | undefined)[] = [];
  #sound = 0;

  get holding(): boolean {
    return this.#run.length > this.#sound;
  }

  /** Whether the answers so far point at the campaign, though they may be too few to halt it. */
  get doubtful(): boolean {
    return this.#sound <= this.#run.length / 10;
  }

  /** Returns true when the campaign is at fault. `release` gets each suspect that is now known to stand alone. */
  note(suspect: Suspect | undefined, release: (suspect: Suspect) => void): boolean {
    if (suspect === undefined && this.#run.length === mostCleared && !this.holding) return false;
    this.#run.push(suspect);
    if (suspect === undefined) this.#sound++;
    while (this.#sound > mostCleared) {
      const oldest = this.#run.shift();
      if (oldest === undefined) this.#sound--;
      else release(oldest);
    }
    return this.#run.length >= canarySize;
  }

  takeSuspects(): Suspect[] {
    const suspects = this.#run.filter((answer) => answer !== undefined);
    this.#run = [];
    this.#sound = 0;
    return suspects;
  }
}
