// Puts lookups, exports and failed sign-ins in the audit log, at a rate that no caller can raise.
import { isIP } from 'node:net';
import type { LocalClient } from '../../client/local.js';
import type { AccessEntry } from '../../contract/audit.js';
import type { Exchange } from '../http/front.js';

/** Where a request came from. */
export type Source = Pick<Exchange, 'headers' | 'peer'>;

export const maxEntriesAMinute = 60;
const maxHops = 4;

/** `address` is certain. Anyone can write `X-Forwarded-For`, but each proxy adds to its end, so the end is what is kept. */
export function addressesOf({ headers, peer }: Source): { address?: string; forwardedFor?: string } {
  const hops = String(headers['x-forwarded-for'] ?? '')
    .split(',')
    .slice(-maxHops)
    .map((hop) => hop.trim().replace(/^([\d.]+):\d+$/, '$1'))
    .filter((hop) => hop.length <= 45 && isIP(hop) !== 0);
  return { address: peer()?.replace(/^::ffff:(?=\d+\.)/, ''), forwardedFor: hops.join(', ') || undefined };
}

type Recorder = Pick<LocalClient, 'project' | 'recordAccess'>;

/** What one actor has done of one action in one project, since this minute began. */
interface Minute {
  service: Recorder;
  first: AccessEntry;
  /** By their JSON. */
  entries: Map<string, { entry: AccessEntry; written: Promise<void>; repeats: number }>;
  /** Requests that would have taken more entries than there was room for. */
  others: number;
  timer: NodeJS.Timeout;
}

/**
 * Each different request is written at once, up to `maxEntriesAMinute` a minute for each actor and action. Repeats,
 * and requests past that limit, are counted, and the counts are written when the minute ends.
 */
export class AccessLog {
  readonly #minutes = new Map<string, Minute>();
  readonly #onFailure: (error: unknown) => void;

  /** `onFailure` hears of counts that could not be written. */
  constructor(onFailure: (error: unknown) => void) {
    this.#onFailure = onFailure;
  }

  /** Rejects if the store does not take the entry, so that nothing need be shown unrecorded. */
  async record(service: Recorder, entry: AccessEntry): Promise<void> {
    const minute = this.#minuteOf(service, entry);
    const key = JSON.stringify(entry);
    const same = minute.entries.get(key);
    if (same) {
      same.repeats++;
      return same.written;
    }
    if (minute.entries.size >= maxEntriesAMinute) return void minute.others++;
    const written = service.recordAccess([entry]);
    minute.entries.set(key, { entry, written, repeats: 0 });
    await written.catch((error: unknown) => {
      minute.entries.delete(key);
      throw error;
    });
  }

  /** Writes the counts so far. */
  async close(): Promise<void> {
    await Promise.all([...this.#minutes].map(([name, minute]) => this.#end(name, minute)));
  }

  #minuteOf(service: Recorder, first: AccessEntry): Minute {
    const name = JSON.stringify([service.project, first.actor, first.action]);
    const known = this.#minutes.get(name);
    if (known) return known;
    const timer = setTimeout(() => this.#end(name, minute), 60_000).unref();
    const minute: Minute = { service, first, entries: new Map(), others: 0, timer };
    this.#minutes.set(name, minute);
    return minute;
  }

  async #end(name: string, { service, first: { actor, action }, entries, others, timer }: Minute): Promise<void> {
    clearTimeout(timer);
    this.#minutes.delete(name);
    const counts: AccessEntry[] = [...entries.values()]
      .filter(({ repeats }) => repeats > 0)
      .map(({ entry, repeats }) => ({ ...entry, details: { ...entry.details, count: repeats } }));
    if (others > 0) counts.push({ actor, action, subject: 'others', details: { count: others } });
    if (counts.length > 0) await service.recordAccess(counts).catch(this.#onFailure);
  }
}
