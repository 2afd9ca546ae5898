import { type Lane, lanes } from '../contract/states.js';

export interface Traffic {
  lane: Lane;
  kind: 'single sends' | 'campaigns';
}

/** From a message's arrival to the request that FCM accepted. Messages that were never accepted are left out. */
export interface Wait extends Traffic {
  medianMs: number;
  p95Ms: number;
}

/** Of each kind of traffic. Following every one of millions would take more memory than the simulation itself. */
const maxFollowed = 20_000;
const targetInBody = /"(?:token|fid)":"([^"]+)"/;

/** Measures waits at FCM, on an even sample of the messages. */
export class WaitRecorder {
  readonly #followed = new Map<string, { atMs: number; waitsMs: number[] }>();
  readonly #groups = new Map<string, Traffic & { waitsMs: number[] }>();
  readonly #totals: Record<Traffic['kind'], number>;
  readonly #targetOf: (recipient: number) => string;

  constructor(totals: Record<Traffic['kind'], number>, targetOf: (recipient: number) => string) {
    this.#totals = totals;
    this.#targetOf = targetOf;
  }

  arrived(first: number, count: number, traffic: Traffic, atMs: number): void {
    const key = `${traffic.lane} ${traffic.kind}`;
    const group = this.#groups.get(key) ?? { ...traffic, waitsMs: [] };
    this.#groups.set(key, group);
    const stride = Math.ceil(this.#totals[traffic.kind] / maxFollowed);
    for (let recipient = Math.ceil(first / stride) * stride; recipient < first + count; recipient += stride)
      this.#followed.set(this.#targetOf(recipient), { atMs, waitsMs: group.waitsMs });
  }

  accepted(body: string, atMs: number): void {
    const target = targetInBody.exec(body)?.[1] ?? '';
    const arrival = this.#followed.get(target);
    arrival?.waitsMs.push(atMs - arrival.atMs);
    this.#followed.delete(target);
  }

  /** In order of priority. */
  summary(): Wait[] {
    return [...this.#groups.values()]
      .filter(({ waitsMs }) => waitsMs.length > 0)
      .sort((a, b) => lanes.indexOf(a.lane) - lanes.indexOf(b.lane) || b.kind.localeCompare(a.kind))
      .map(({ lane, kind, waitsMs }) => {
        const sorted = waitsMs.toSorted((a, b) => a - b);
        const at = (share: number) => sorted[Math.ceil(sorted.length * share) - 1] as number;
        return { lane, kind, medianMs: at(0.5), p95Ms: at(0.95) };
      });
  }
}
