import { messageOf } from '../../contract/errors.js';
import { invariant } from '../../runtime/invariant.js';
import { readVersions } from '../../store/campaigns/amendments.js';
import { knownDead } from '../../store/people/dead.js';
import { type Chunk, maxChunksPerClaim, overdueQueue, UnreadableChunk, type Want } from '../../store/queue/chunks.js';
import type { Row } from '../../store/rows/row.js';
import type { Scope } from '../../store/scope.js';
import { readWithdrawals } from '../../store/singles/singles.js';
import type { AllParts } from '../all-parts.js';
import type { ActiveCampaign } from './active-campaign.js';
import type { Eraser } from './eraser.js';
import type { Suppressor } from './suppressor.js';

/** A campaign's rows are checked against the dead tokens again when its own check is older than this. */
const screenedForMs = 10 * 60_000;

/** Takes claimed chunks into their queues, once it has learnt from the store what may stop their rows. */
export class Adopter {
  readonly #scope: Scope;
  readonly #parts: AllParts;
  readonly #suppressor: Suppressor;
  readonly #eraser: Eraser;

  constructor(scope: Scope, parts: AllParts, suppressor: Suppressor, eraser: Eraser) {
    this.#scope = scope;
    this.#parts = parts;
    this.#suppressor = suppressor;
    this.#eraser = eraser;
  }

  /** `claimed` has the chunks for each of `wants`. */
  async takeIn(wants: readonly Want[], claimed: readonly Chunk[][]): Promise<void> {
    const chunks = claimed.flat();
    this.#eraser.screen(chunks);
    const [suppressed] = await Promise.all([this.#screen(chunks), this.#stopAmended(chunks)]);
    for (const [index, want] of wants.entries()) {
      const own = claimed[index];
      invariant(own, 'a claim answers every want');
      await this.#adopt(want, own, suppressed);
    }
  }

  #claimedFor(id: number): ActiveCampaign {
    const campaign = this.#parts.activeSet.get(id);
    invariant(campaign, 'a campaign stays active while its chunks are being claimed');
    return campaign;
  }

  #screen(chunks: readonly Chunk[]): Promise<Set<Row>> {
    const items = [];
    for (const chunk of chunks) {
      const campaign = this.#claimedFor(chunk.campaign);
      for (const row of chunk.rows) items.push({ row, campaign });
    }
    return this.#scope.db.read(this.#suppressor.screen(items));
  }

  /** It must follow the claim, so that no chunk is sent under an old version unseen. See store/campaigns/amendments.ts. */
  async #stopAmended(chunks: readonly Chunk[]): Promise<void> {
    const scope = this.#scope;
    const ids = [...new Set(chunks.map(({ campaign }) => campaign))].filter((id) => id !== scope.singles);
    const versions = await scope.db.read(readVersions(scope.db.sql, ids));
    for (const id of ids) this.#claimedFor(id).stopIfAmended(versions.get(id));
  }

  async #adopt(want: Want, chunks: readonly Chunk[], suppressed: ReadonlySet<Row>): Promise<void> {
    const scope = this.#scope;
    const { claimedChunks } = this.#parts;
    const campaign = this.#claimedFor(want.campaign);
    const screened = campaign.spec !== undefined && scope.db.now() - campaign.spec.screenedAtMs < screenedForMs;
    const targets = screened ? [] : chunks.flatMap(({ rows }) => rows.map(({ target }) => target));
    const dead = await scope.db.read(knownDead(scope.db.sql, scope, targets));
    const homes = campaign.isSingles ? chunks.flatMap(({ block, rows }) => rows.map(({ home }) => home ?? block)) : [];
    const withdrawals = await scope.db.read(readWithdrawals(scope.db.sql, [...new Set(homes)]));
    try {
      for (const { rows } of chunks) campaign.checkZones(rows, scope.db.now());
    } catch (error) {
      throw new UnreadableChunk(campaign.id, messageOf(error));
    }

    const arrival = {
      dead,
      suppressed,
      isErasing: this.#eraser.isAtWork,
      intents: 'inherited',
      nowMs: scope.db.now(),
    } as const;
    const held = chunks.map((chunk) => claimedChunks.adopt(campaign, chunk, arrival));
    claimedChunks.withdraw(campaign, withdrawals);
    if (want.queue === overdueQueue) {
      if (held.length === 0) campaign.noMoreOverdue();
      // What is left of them may not be due yet.
      claimedChunks.release(held);
    } else {
      this.#parts.replaceScreen.dropOvertaken(campaign, held);
      const rows = held.reduce((sum, chunk) => sum + chunk.rows.length, 0);
      campaign.queue(want.queue).expectMore(held.length >= maxChunksPerClaim || rows >= want.rows);
    }
  }
}
