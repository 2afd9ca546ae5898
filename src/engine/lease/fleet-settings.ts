// The quota and the ramp are the fleet's, though each process may state its own.
import { hostname } from 'node:os';
import type { SettingChange } from '../../contract/events.js';
import { defaultQuotaPerMinute, defaultRampMs, type Settings } from '../../contract/settings.js';
import type { Controls } from '../../store/scope.js';

/** What one process was told. A default that nobody stated is left out, so that it cannot change the fleet. */
interface Stated {
  quotaPerMinute?: number;
  rampMs?: number;
}

export interface Process extends Stated {
  host: string;
  pid: number;
}

export function statedBy({ quotaPerMinute, ramp }: Settings): Process {
  return { quotaPerMinute, rampMs: ramp, host: hostname(), pid: process.pid };
}

const names = ['quotaPerMinute', 'rampMs'] as const;

/** Each value in force, with who decided it, in words. */
export type FleetSettings = Record<keyof Stated, { value: number; source: string }>;

/** A quota set while running stands until it is unset. Otherwise the most cautious of the stated values holds. */
export function fleetSettings(processes: readonly Process[], { quota }: Controls): FleetSettings {
  const strictest = (name: keyof Stated, choose: (...values: number[]) => number, fallback: number) => {
    const value = choose(...processes.flatMap((each) => each[name] ?? []));
    const by = processes.find((each) => each[name] === value);
    return by
      ? { value, source: `stated by process ${by.pid} on ${by.host}` }
      : { value: fallback, source: 'the default' };
  };
  return {
    quotaPerMinute: quota
      ? { value: quota.perMinute, source: 'set in the dashboard or through the API' }
      : strictest('quotaPerMinute', Math.min, defaultQuotaPerMinute),
    rampMs: strictest('rampMs', Math.max, defaultRampMs),
  };
}

export function changesBetween(before: FleetSettings, after: FleetSettings): SettingChange[] {
  return names
    .filter((name) => before[name].value !== after[name].value)
    .map((setting) => {
      const words = ({ [setting]: { value, source } }: FleetSettings) =>
        `${setting === 'rampMs' ? `${value / 1000} s` : `${value.toLocaleString('en-US')} a minute`} (${source})`;
      const subject = setting === 'rampMs' ? 'ramp' : 'quota';
      const message = `The ${subject} for every process on this store is ${words(after)}, in place of ${words(before)}.`;
      return { setting, value: after[setting].value, message };
    });
}

/** What a process that joins must say: the settings that it has changed for the others, and those that overrule its own. */
export function changesOnJoining(me: Process, others: readonly Process[], controls: Controls): SettingChange[] {
  const inForce = fleetSettings([me, ...others], controls);
  const changed = others.length > 0 ? changesBetween(fleetSettings(others, controls), inForce) : [];
  return [...changed, ...changesBetween(fleetSettings([me], {}), inForce)];
}
