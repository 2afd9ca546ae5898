import type { CampaignRequest, Launched } from '../../src/contract/drafts.js';
import { type ErrorJson, isRefusal, PushpaceError } from '../../src/contract/errors.js';
import type { Service } from '../../src/service/index.js';
import { isInstallationId } from '../judge/lists.js';
import type { SingleOrder } from '../judge/orders.js';
import type { Receipt } from '../judge/readings.js';
import { duration, messageOf, type WrittenNames } from '../orders.js';

/** Ways of making a call that only one interface has. The others ignore them. */
export interface Manner {
  /** The library's. */
  signal?: AbortSignal;
  /** A single send is the library's `send`, and not `enqueue`. */
  waits?: boolean;
  /** A campaign is launched by a server's `POST campaigns`, with its id as the `Idempotency-Key`. */
  inOneRequest?: boolean;
}

export type LaunchAnswer = { id: string } & Pick<Launched, 'resumed' | 'difference'>;

export const launchAnswerOf = ({ status: { id }, resumed, difference }: Launched): LaunchAnswer => ({
  id,
  resumed,
  difference,
});

/** How one process's users reach the product. Whatever it lacks, they ask of the service directly. */
export interface Interface {
  /** These operations of the service, by way of the interface. */
  calls: Partial<Service>;
  launch(request: CampaignRequest, manner?: Manner): Promise<LaunchAnswer>;
  /** It may give the id alone, or nothing yet, and the service's own events then have the receipt. */
  submit?(order: SingleOrder, manner?: Manner): Promise<Receipt | string | undefined>;
  changeOptOuts?(names: WrittenNames, category: string | undefined, suppressed: boolean): Promise<number>;
  /** Resolves once no other process is at work on a call of this one's. */
  callsElsewhere?(): Promise<unknown> | undefined;
}

/** An error of which an interface has said that nothing was done. The judge holds it to that. */
export class Refused extends Error {
  constructor(readonly error: ErrorJson<string>) {
    super(error.message);
  }
}

/** An interface says of each failure whether it may have taken effect, where the service leaves that open. */
export function heldToItsWord<T>(call: Promise<T>): Promise<T> {
  return call.catch((error: unknown) => {
    if (!(error instanceof PushpaceError)) throw error;
    const { fate } = error as { fate?: string };
    const isUnsure = error.maybeDone || fate === 'unsure' || fate === 'queued';
    if (isUnsure) throw new PushpaceError('store-failed', error.message);
    throw isRefusal(error) ? error : new Refused(error);
  });
}

export function eachHeldToItsWord(calls: Partial<Service>): Partial<Service> {
  const held = Object.entries(calls).map(([name, call]) => [
    name,
    (...args: unknown[]) => heldToItsWord(Reflect.apply(call as () => unknown, undefined, args) as Promise<unknown>),
  ]);
  return Object.fromEntries(held);
}

/** A single send, as the library and the REST API take it. */
export function messageAndOptions(order: SingleOrder) {
  const { target, expiresMs, key, replaceKey, userId, category, atMostOnce, dryRun } = order;
  const priority = order.priority === 'normal' ? undefined : order.priority;
  const [, topic] = target.split('topic:');
  const to = topic ? { topic } : isInstallationId(target) ? { fid: target } : { token: target };
  return {
    message: { ...to, ...messageOf(order) },
    options: { priority, key, replaceKey, userId, category, atMostOnce, dryRun, expires: duration(expiresMs) },
  };
}
