// What SIGHUP does. Each part is replaced by itself, so one that is bad stays as it was and holds up no other.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../contract/errors.js';

export interface Reloaded {
  reloaded: string[];
  /** Why each of the other parts stays as it was. */
  failed: Record<string, string>;
  /** The settings that have changed, and that only a restart applies. */
  needRestart: string[];
}

export async function reloadParts(parts: Record<string, () => unknown>, needRestart: string[]): Promise<Reloaded> {
  const result: Reloaded = { reloaded: [], failed: {}, needRestart: [...new Set(needRestart)] };
  for (const [name, reload] of Object.entries(parts)) {
    try {
      await reload();
      result.reloaded.push(name);
    } catch (error) {
      result.failed[name] = messageOf(error);
    }
  }
  return result;
}

/** The names of the fields that differ, apart from the `reloadable` ones. */
export function changedFields<T extends object>(before: T, now: T, reloadable: (keyof T)[]): string[] {
  const names = Object.keys({ ...before, ...now }) as (keyof T & string)[];
  return names.filter((name) => !reloadable.includes(name) && !isDeepStrictEqual(before[name], now[name]));
}
