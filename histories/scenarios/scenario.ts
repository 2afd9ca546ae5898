import type { Setup } from '../history.js';
import { type CampaignArgs, campaign } from '../operations/campaigns.js';
import type { Sketch } from '../operations/operation.js';
import { type SinglesArgs, singles } from '../operations/singles.js';

export interface Scenario {
  /** Beyond one quick worker with a low quota. */
  setup?: Partial<Setup>;
  features?: string[];
  draw(sketch: Sketch): void;
}

export const plainSetup: Partial<Setup> = {
  ...{ through: undefined, population: undefined, approveAbove: undefined, later: undefined },
  ...{ processes: 1, slowdown: 4, quotaPerMinute: 1200, rampMs: 0, badTokens: false, webhooks: false },
  ...{ maxFcmLatencyMs: 5, maxStoreLatencyMs: 2, calmAfterMs: 300, patienceMs: 0 },
};

/** Returns the name of its message. */
export function send(sketch: Sketch, afterMs: number, count: number, options: Partial<CampaignArgs> = {}): string {
  const message = sketch.newName('campaign');
  sketch.plan(afterMs, campaign, { by: 0, message, displayed: true, to: { first: 0, count }, ...options });
  return message;
}

export function sendSingles(sketch: Sketch, afterMs: number, count: number, options: Partial<SinglesArgs> = {}): void {
  const to = { first: 0, count };
  sketch.plan(afterMs, singles, { by: 0, message: sketch.newName('single'), to, priority: 'normal', ...options });
}
