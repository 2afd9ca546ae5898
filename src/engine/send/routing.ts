import type { RolloutRoute } from '../../contract/rollout-plan.js';
import { type RouteName, routeNames } from '../../policy/governor.js';
import { onNewPath } from '../../policy/rollout/index.js';
import { Thinner } from '../../policy/thinner.js';
import type { Clock } from '../../runtime/clock.js';
import type { Row } from '../../store/rows/row.js';
import type { QueuedRow } from '../claim/queued-row.js';
import type { Grant } from '../lease/lease.js';
import { type Move, moveOf } from '../lease/rollout.js';
import type { Connector } from '../options.js';
import type { Meaning } from '../settle/answer-meanings.js';
import { Channel, type ChannelListener } from './channel.js';

/** Rows and their marks name a route by its index in `routeNames`. */
export const oldRoute = 0;
const newRoute = 1;
export const nameOfRoute = (route: number): RouteName => (route === newRoute ? 'new' : 'old');

/** Long enough for a region's workers to restart. Waiting on for them would end with their retries given up. */
const emptyRegionWaitMs = 2 * 60_000;

/**
 * Which route each row takes while a rollout moves traffic, and the channel that serves that route. With no such rollout
 * everything takes the old route, on the channel that this process's own settings describe.
 *
 * The gate runs at the rate of the faster route. The slower one is kept to its own rate by letting only a part of its
 * rows through, so trouble on one route does not slow the other.
 */
export class Routing {
  readonly usual: Channel;
  /** `key` tells when the rollout's route has changed. */
  #moved: { channel: Channel; key: string } | undefined;
  /** Channels of earlier rollouts that still have requests in flight. */
  #retired: Channel[] = [];
  #move: Move | undefined;
  #region: Grant['region'];
  /** Since when the other region has had no working worker. Monotonic. */
  #aloneSinceMs: number | undefined;
  #guardsWatchAll = false;
  #newRouteFails = false;
  readonly #thinners = { old: new Thinner(), new: new Thinner() };
  /** Picks the untried rows that probe a new route on which everything fails. */
  readonly #probePicker = new Thinner();
  readonly #connect: (route?: RolloutRoute) => Promise<Connector>;
  readonly #clock: Clock;
  readonly #listener: ChannelListener;

  constructor(connect: (route?: RolloutRoute) => Promise<Connector>, clock: Clock, listener: ChannelListener) {
    this.#connect = connect;
    this.#clock = clock;
    this.#listener = listener;
    this.usual = new Channel(() => connect(), clock, listener);
  }

  update({ rollout, region, pace }: Grant): void {
    this.#move = moveOf(rollout);
    this.#guardsWatchAll = rollout !== undefined && rollout.plan.use !== 'move';
    this.#region = region;
    if (!region || region.otherHasWorkers) this.#aloneSinceMs = undefined;
    else if (this.#aloneSinceMs === undefined) this.#aloneSinceMs = this.#clock.monotonic();

    const fractionOf = (name: RouteName) => (pace.rate > 0 ? (pace.routes[name]?.rate ?? pace.rate) / pace.rate : 1);
    for (const name of routeNames) this.#thinners[name].setFraction(fractionOf(name));
    this.#probePicker.setFraction(fractionOf('new'));
    this.#newRouteFails = !region && pace.routes.new?.throttle.outage === true;
    this.#updateChannels(region?.route === 'old' ? undefined : this.#move?.route);
  }

  /** Workers in another region are there to take the other route. */
  get otherRegionHasWorkers(): boolean {
    return this.#region?.otherHasWorkers ?? false;
  }

  /** Each channel, with the part of the traffic that it should be ready for. */
  get channels(): [Channel, number][] {
    if (!this.#moved || !this.#move) return [[this.usual, 1]];
    const share = this.#region ? 1 : this.#move.share;
    return [
      [this.usual, this.#moved.channel.usable && !this.#newRouteFails ? 1 - share : 1],
      [this.#moved.channel, share],
    ];
  }

  /**
   * A row that has been tried keeps its route while its region has workers, so that nobody is sent to on both. Any other
   * follows its hash, unless that route can deliver nothing. Then it takes the other, and `onDetour` is called if that
   * counts against the new route.
   */
  routeOf(row: Row, onDetour: () => void): number {
    if (!this.#move) return oldRoute;
    const deserted =
      this.#aloneSinceMs !== undefined && this.#clock.monotonic() - this.#aloneSinceMs > emptyRegionWaitMs;
    if (row.route !== undefined && !deserted) return row.route;
    if (this.#region && !this.#region.otherHasWorkers) return routeNames.indexOf(this.#region.route);
    if (!onNewPath(this.#move.salt, row.target, this.#move.share)) return oldRoute;
    if (this.#region) return newRoute;
    const isDown = this.#moved?.channel.usable === false;
    if (!isDown && (!this.#newRouteFails || this.#probePicker.pass(false))) return newRoute;
    onDetour();
    return oldRoute;
  }

  /** Returns nothing when the route belongs to workers in another region. */
  channelOf(route: number): Channel | undefined {
    if (this.#region && this.#region.route !== nameOfRoute(route)) return undefined;
    return route === newRoute && this.#moved ? this.#moved.channel : this.usual;
  }

  /** Whether the route's own rate has room for this row, which has passed the gate. */
  admits(route: number, row: Row, isSingle: boolean): boolean {
    if (!this.#move) return true;
    const wasPickedAsProbe = route === newRoute && this.#newRouteFails && row.route === undefined;
    return wasPickedAsProbe || this.#thinners[nameOfRoute(route)].pass(isSingle);
  }

  /**
   * Whether a refusal may be the new route's own doing, as with a wrong key or a proxy's 404. The old route's successes
   * would hide that from the campaign's guard, so the row is tried there, unless it may have gone out on this one.
   */
  mayBeAtFault({ row, route }: QueuedRow, meaning: Meaning): boolean {
    if (route !== newRoute || meaning.row !== 'refuse' || !meaning.routeError || row.maybeSent) return false;
    return this.#moved !== undefined && !this.#region && (this.#move?.share ?? 1) < 1;
  }

  /** Whether a rollout's guards judge requests on this route. */
  isGuarded(route: number): boolean {
    return this.#guardsWatchAll || route === newRoute;
  }

  async close(): Promise<void> {
    const channels = [...this.channels.map(([channel]) => channel), ...this.#retired];
    await Promise.all(channels.map((channel) => channel.close()));
  }

  /** A route that differs only by its region needs no channel of its own. */
  #updateChannels({ endpoint, proxy, credentials }: RolloutRoute = {}): void {
    const route = { endpoint, proxy, credentials };
    const key = endpoint || proxy || credentials ? JSON.stringify(route) : undefined;
    if (key !== this.#moved?.key) {
      if (this.#moved) this.#retired.push(this.#moved.channel);
      this.#moved = undefined;
      if (key) this.#moved = { key, channel: new Channel(() => this.#connect(route), this.#clock, this.#listener) };
    }
    for (const channel of this.#retired) if (channel.inFlight === 0) void channel.close();
    this.#retired = this.#retired.filter(({ inFlight }) => inFlight > 0);
  }
}
