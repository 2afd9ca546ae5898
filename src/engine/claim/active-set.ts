import { messageOf } from '../../contract/errors.js';
import { lanes } from '../../contract/states.js';
import { canarySize } from '../../policy/campaign-guard.js';
import { type CampaignSpec, readSpec } from '../../store/campaigns/campaigns.js';
import type { Running, Selection } from '../../store/queue/running.js';
import { keyDigest } from '../../store/replace/keys.js';
import type { EngineOptions } from '../options.js';
import type { CommitBuffer } from '../sync/commit-buffer.js';
import { ActiveCampaign } from './active-campaign.js';
import type { HeldChunk } from './held-chunk.js';
import { LaneScan } from './lane-scan.js';
import type { LocalQueue } from './local-queue.js';

/** Enough for campaigns of a few rows each to fill the gate while they wait for answers, and cheap to pass over. */
const placesPerLane = 100;
/** So a lane holds at most 1,000 slow campaigns, each with a block of rows in memory. */
const minPlaces = 0.1;
/** Between renewals, the store is asked for more campaigns only when this many can be taken on, or all that wait. */
const minAdmissions = placesPerLane / 4;
/** A turn is long enough to be worth its claim, and for the campaign's guard to judge it twice over. */
const turn = { minMs: 2000, minRequests: 2 * canarySize, maxMs: 60_000 };

interface Member {
  campaign: ActiveCampaign;
  lane: number;
  /** Monotonic. */
  sinceMs: number;
}

/**
 * The campaigns that this process is working on.
 *
 * Every pass of the gate looks at each of them, so their number is bounded, however many are due. Each lane has its own
 * places, so that no number of bulk campaigns can keep an urgent one out. A campaign whose own rate is less than an
 * even share of the ceiling takes only that part of a place, so a full lane can always use the whole rate. While others
 * wait for a place, a campaign that has had its turn is stopped, and joins the end of the line. Single sends need no place.
 */
export class ActiveSet {
  /** In order of joining. */
  readonly #members = new Map<number, Member>();
  #scans: LaneScan[] = [];
  /** The fleet's highest rate, as last heard. */
  #ceiling = 0;
  readonly #options: EngineOptions;
  readonly #commitBuffer: CommitBuffer;

  constructor(options: EngineOptions, commitBuffer: CommitBuffer) {
    this.#options = options;
    this.#commitBuffer = commitBuffer;
    this.reset();
  }

  get campaigns(): ActiveCampaign[] {
    return [...this.#members.values()].map(({ campaign }) => campaign);
  }

  /** Absent before the first renewal, and in a process that works on one campaign only. */
  get singles(): ActiveCampaign | undefined {
    return this.get(this.#options.scope.singles);
  }

  get queues(): LocalQueue[] {
    const all: LocalQueue[] = [];
    for (const { campaign } of this.#members.values()) all.push(...campaign.queues);
    return all;
  }

  get chunks(): HeldChunk[] {
    return this.queues.flatMap(({ chunks }) => [...chunks]);
  }

  get(id: number): ActiveCampaign | undefined {
    return this.#members.get(id)?.campaign;
  }

  /** What a renewal should list: every member, and the next page of each lane. */
  get forRenewal(): Selection {
    const { only, scope } = this.#options;
    const ids = new Set([only ?? scope.singles, ...this.#members.keys()]);
    const correctionsOf = only === scope.singles ? undefined : only;
    return { ids: [...ids], correctionsOf, pages: this.#scans.map(({ nextPage }) => nextPage) };
  }

  /** The pages that are worth listing before the next renewal, if any are. */
  get forAdmission(): Selection | undefined {
    const scans = this.#scans.filter(
      ({ lane, unfinished, waiting }) => unfinished && this.#freePlaces(lane) >= Math.min(waiting, minAdmissions),
    );
    return scans.length > 0 ? { ids: [], pages: scans.map(({ nextPage }) => nextPage) } : undefined;
  }

  /** Takes in what the store listed for `selection`. */
  async update(selection: Selection, listed: readonly Running[], ceiling: number): Promise<void> {
    const { only, scope } = this.#options;
    this.#ceiling = ceiling;
    const byId = new Map(listed.map((running) => [running.campaign, running]));
    for (const id of selection.ids) if (!byId.has(id)) this.get(id)?.stop();
    for (const running of listed) this.get(running.campaign)?.update(running);
    this.dropStopped();

    // A process that works on one campaign is told only of that and its corrections.
    const own = only === undefined ? listed.filter(({ campaign }) => campaign === scope.singles) : listed;
    for (const running of own) if (this.#isWanted(running)) await this.#admit(running);
    for (const scan of this.#scans) {
      if (!selection.pages.some(({ lane }) => lane === scan.lane)) continue;
      for (const running of this.#takeFrom(scan, listed)) await this.#admit(running);
      this.#endTurns(scan);
    }
  }

  /** Forgets the stopped campaigns that have given everything back. */
  dropStopped(): void {
    for (const [id, { campaign }] of this.#members)
      if (!campaign.running && !campaign.holdsChunks && !this.#commitBuffer.halts(id)) this.#members.delete(id);
  }

  /** Halts a campaign that cannot be read. It needs a person, and must not hold up the others meanwhile. */
  haltUnreadable(id: number, error: unknown): void {
    this.get(id)?.halt();
    this.#commitBuffer.haltCampaign(id, `It could not be loaded from the store: ${messageOf(error)}`);
  }

  reset(): void {
    this.#members.clear();
    this.#scans = this.#options.only === undefined ? lanes.map((_, lane) => new LaneScan(lane)) : [];
  }

  #isWanted({ campaign, ready }: Running): boolean {
    if (this.#members.has(campaign) || this.#commitBuffer.halts(campaign)) return false;
    return ready.length > 0 || campaign === this.#options.scope.singles;
  }

  #takeFrom(scan: LaneScan, listed: readonly Running[]): Running[] {
    let free = this.#freePlaces(scan.lane);
    const fits = ({ rate }: Running) => {
      free -= this.#placesFor(rate);
      return free >= 0;
    };
    return scan.advance(listed, (running) => this.#isWanted(running), fits);
  }

  #placesFor(rate: number | null): number {
    return rate === null ? 1 : Math.min(1, Math.max(minPlaces, (rate * placesPerLane) / this.#ceiling));
  }

  /** The members that take up a lane's places. */
  #placed(lane: number): Member[] {
    return [...this.#members.values()].filter(
      (member) => member.lane === lane && member.campaign.running && !member.campaign.isSingles,
    );
  }

  #freePlaces(lane: number): number {
    return this.#placed(lane).reduce((free, { campaign }) => free - this.#placesFor(campaign.rate), placesPerLane);
  }

  /** Stops as many campaigns as are waiting for a place, if that many have had their turn. */
  #endTurns({ lane, waiting }: LaneScan): void {
    if (waiting === 0) return;
    const monotonicMs = this.#options.clock.monotonic();
    const finished = this.#placed(lane).filter(({ campaign, sinceMs }) => hasHadTurn(campaign, monotonicMs - sinceMs));
    for (const { campaign } of finished.slice(0, waiting)) campaign.stop();
  }

  async #admit(running: Running): Promise<void> {
    const campaign = await this.#load(running.campaign);
    if (!campaign) return;
    campaign.update(running);
    this.#members.set(campaign.id, { campaign, lane: running.lane, sinceMs: this.#options.clock.monotonic() });
  }

  /** Returns nothing if the campaign had to be halted. */
  async #load(id: number): Promise<ActiveCampaign | undefined> {
    const { scope, settings } = this.#options;
    const replaceKeyOf = (campaign: number) => (settings.replaceKeys ? `${scope.salt}-${campaign}` : undefined);
    if (id === scope.singles) return ActiveCampaign.forSingles(id, replaceKeyOf(id));
    let spec: CampaignSpec | undefined;
    try {
      spec = await readSpec(scope, id);
      const key = spec.replaceKey === undefined ? replaceKeyOf(spec.replaceKeyOf ?? id) : keyDigest(spec.replaceKey);
      return await ActiveCampaign.load(id, spec, key);
    } catch (error) {
      // Until its spec has been read, any error but bad JSON is the store's and not the campaign's.
      if (spec === undefined && !(error instanceof SyntaxError)) throw scope.db.failure(error);
      this.haltUnreadable(id, error);
      return undefined;
    }
  }
}

function hasHadTurn({ guard, idle, requests }: ActiveCampaign, elapsedMs: number): boolean {
  // Its guard's evidence would be lost, and a bad campaign could then go round for ever without being halted.
  if (guard?.holding && guard.suspicious) return false;
  if (idle) return requests > 0 || elapsedMs >= turn.minMs;
  return elapsedMs >= (requests >= turn.minRequests ? turn.minMs : turn.maxMs);
}
