import type { Clock } from '../clock.js';
import { onNewPath, type RolloutRoute, shareOf } from '../policy/rollout/index.js';
import type { Row } from '../store/rows.js';
import type { Grant } from './lease.js';
import { Link, type LinkListener } from './link.js';
import type { Way } from './options.js';

/** Long enough for a region's workers to restart. Waiting on for them would end with their retries given up. */
const emptySideWaitMs = 2 * 60_000;

/** Which path each row takes while a rollout moves traffic, and the link that serves it. Path 0 is the usual one. */
export class Routing {
  readonly usual: Link;
  #moved: { link: Link; route: string } | undefined;
  /** Links of earlier rollouts that still have requests in flight. */
  #retired: Link[] = [];
  #move: { salt: string; share: number } | undefined;
  #side: Grant['side'];
  /** Since when the other region has had no working worker. Monotonic. */
  #aloneSinceMs: number | undefined;
  #watchesAll = false;
  readonly #connect: (route?: RolloutRoute) => Promise<Way>;
  readonly #clock: Clock;
  readonly #listener: LinkListener;

  constructor(connect: (route?: RolloutRoute) => Promise<Way>, clock: Clock, listener: LinkListener) {
    this.#connect = connect;
    this.#clock = clock;
    this.#listener = listener;
    this.usual = new Link(() => connect(), clock, listener);
  }

  update({ rollout, side }: Grant): void {
    const moving = rollout?.plan.use === 'move' && rollout.state.position.phase !== 'aborted';
    this.#move = moving ? { salt: rollout.salt, share: shareOf(rollout.state, rollout.plan) } : undefined;
    this.#watchesAll = rollout !== undefined && rollout.plan.use !== 'move';
    this.#side = side;
    this.#aloneSinceMs = side && !side.split ? (this.#aloneSinceMs ?? this.#clock.monotonic()) : undefined;

    const { endpoint, proxy, credentials } = (moving && side?.path !== 0 && rollout.plan.route) || {};
    const route = JSON.stringify({ endpoint, proxy, credentials });
    if (route !== (this.#moved?.route ?? '{}')) {
      if (this.#moved) this.#retired.push(this.#moved.link);
      const link =
        route === '{}'
          ? undefined
          : new Link(() => this.#connect({ endpoint, proxy, credentials }), this.#clock, this.#listener);
      this.#moved = link && { link, route };
    }
    for (const link of this.#retired) if (link.inFlight === 0) void link.close();
    this.#retired = this.#retired.filter(({ inFlight }) => inFlight > 0);
  }

  /** Workers in another region are there to take the other path. */
  get split(): boolean {
    return this.#side?.split ?? false;
  }

  /** The part of the traffic that each link should be ready for. */
  get links(): [Link, number][] {
    if (!this.#moved) return [[this.usual, 1]];
    const share = this.#side ? 1 : (this.#move?.share ?? 0);
    return [
      [this.usual, this.#moved.link.usable ? 1 - share : 1],
      [this.#moved.link, share],
    ];
  }

  /**
   * A row that has been tried keeps its path while its region has workers, so that nobody is sent to on both. Any other
   * follows its hash, unless that path cannot send at all. Then it takes the other, and a new path that is down counts
   * that as an error.
   */
  pathOf(row: Row, onDetour: () => void): number {
    if (!this.#move) return 0;
    const deserted = this.#aloneSinceMs !== undefined && this.#clock.monotonic() - this.#aloneSinceMs > emptySideWaitMs;
    if (row.path !== undefined && !deserted) return row.path;
    if (this.#side && !this.#side.split) return this.#side.path;
    if (!onNewPath(this.#move.salt, row.target, this.#move.share)) return 0;
    if (this.#side || this.#moved?.link.usable !== false) return 1;
    onDetour();
    return 0;
  }

  /** `elsewhere` when the path belongs to workers in another region. */
  linkOf(path: number): Link | 'elsewhere' {
    if (this.#side && this.#side.path !== path) return 'elsewhere';
    return (path === 1 && this.#moved?.link) || this.usual;
  }

  /** Whether a rollout's guards judge requests on this path. */
  watches(path: number): boolean {
    return this.#watchesAll || path === 1;
  }

  async close(): Promise<void> {
    await Promise.all([...this.links.map(([link]) => link), ...this.#retired].map((link) => link.close()));
  }
}
