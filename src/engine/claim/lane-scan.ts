import { campaignsPerPage, type Running } from '../../store/queue/running.js';

/**
 * Goes round one lane's running campaigns in order of id, a page at a time, looking for those that have work due. It
 * stops at the first that cannot be taken on yet, so they get their turns in order.
 */
export class LaneScan {
  #afterId = 0;
  /** A round ends at the campaign that was newest when it began, or a stream of new ones would keep it from ending. */
  #lastId: number | undefined;
  #waiting = 0;
  #unfinished = false;

  constructor(readonly lane: number) {}

  get nextPage(): { lane: number; afterId: number } {
    return { lane: this.lane, afterId: this.#afterId };
  }

  /** How many campaigns on the last page have work due and could not be taken on. */
  get waiting(): number {
    return this.#waiting;
  }

  /** There are campaigns that it has yet to look at. */
  get unfinished(): boolean {
    return this.#unfinished;
  }

  /** Finds `nextPage` in `listed`, and returns the campaigns in it that are `wanted`, for as long as each `fits`. */
  advance(
    listed: readonly Running[],
    wanted: (campaign: Running) => boolean,
    fits: (campaign: Running) => boolean,
  ): Running[] {
    const page = listed
      .filter(({ lane, campaign }) => lane === this.lane && campaign > this.#afterId)
      .slice(0, campaignsPerPage);
    const lastId = this.#lastId ?? page[0]?.newest ?? this.#afterId;
    const inRound = page.filter(({ campaign }) => campaign <= lastId);
    const candidates = inRound.filter(wanted);
    const firstLeft = candidates.find((candidate) => !fits(candidate));
    const taken = firstLeft ? candidates.slice(0, candidates.indexOf(firstLeft)) : candidates;
    this.#waiting = candidates.length - taken.length;

    const lastOfFullPage = inRound[campaignsPerPage - 1];
    const afterId = firstLeft ? firstLeft.campaign - 1 : lastOfFullPage?.campaign;
    this.#afterId = afterId ?? 0;
    this.#lastId = afterId === undefined ? undefined : lastId;
    this.#unfinished = afterId !== undefined || inRound.length < page.length;
    return taken;
  }
}
