// What the service tells its listeners. Events are plain data, and each is told by the process that caused or
// recorded it.

import type { CampaignStatus, RecipientResult } from './campaigns.js';
import type { DeadToken } from './dead-tokens.js';
import type { RolloutEvent } from './rollout-status.js';
import type { SingleEvent, SingleResult } from './singles.js';
import type { Halt, Target } from './states.js';

/** FCM has made the fleet slow down. */
export interface Throttled {
  cause: 'quota' | 'errors' | 'latency' | 'outage';
  ratePerSecond: number;
  /** When a hold for the quota ends. */
  untilMs?: number;
  /** While a rollout splits the traffic, the one route that has slowed. */
  route?: 'old' | 'new';
}

/** The quota or the ramp that all processes share has changed, or is not what this process would use alone. */
export interface SettingChange {
  setting: 'quotaPerMinute' | 'rampMs';
  value: number;
  /** A whole sentence, which names the process that caused it. */
  message: string;
}

/** A campaign's row, or a single send. */
export type OutcomeEvent =
  (RecipientResult & { campaign: string }) | (SingleResult & Target & { campaign?: undefined; key?: string });

/** `name` is the library's. `toArguments` lists the arguments of each call that a listener there gets. */
function event<const Name extends string, Fields extends object, Arguments extends [] | [unknown]>(
  name: Name,
  toArguments: (fields: Fields) => Arguments[],
) {
  return { name, toArguments };
}

export const events = {
  /** It costs time for each recipient, so it is told only after `reportOutcomes(true)`. */
  outcomes: event('outcome', ({ campaign, results }: { campaign: string; results: RecipientResult[] }) =>
    results.map((result): [OutcomeEvent] => [{ ...result, campaign }]),
  ),
  /** FCM has just said that a token is gone or malformed. */
  dead: event('dead', ({ tokens }: { tokens: DeadToken[] }) => tokens.map((token): [DeadToken] => [token])),
  /** A campaign has finished, halted or been cancelled. */
  campaign: event('campaign', ({ status }: { status: CampaignStatus }) => [[status]]),
  throttled: event('throttled', (throttled: Throttled) => [[throttled]]),
  'setting-changed': event('settingChanged', (change: SettingChange) => [[change]]),
  halted: event('halted', (halt: Halt) => [[halt]]),
  recovered: event('recovered', () => [[]]),
  rollout: event('rollout', (move: { event: RolloutEvent }) => [[move.event]]),
  /** `transient` means that the store may come back by itself. The library's documented name for it is `passing`. */
  'store-failed': event('storeFailed', ({ message, transient }: { message: string; transient: boolean }) => [
    [{ message, passing: transient }],
  ]),
};

type Events = typeof events;
export type EventType = keyof Events;

export type ServiceEvent =
  SingleEvent | { [Type in keyof Events]: { type: Type } & Parameters<Events[Type]['toArguments']>[0] }[keyof Events];

/** The library's events, with their listeners' arguments. */
export type SenderEvents = {
  [Type in keyof Events as Events[Type]['name']]: ReturnType<Events[Type]['toArguments']>[number];
};

export interface EventSource {
  /** Returns a function that stops listening. */
  listen(listener: (event: ServiceEvent) => void): () => void;
}
