// A history is plain data: a setup and timed steps. It plays the same whatever made it, so it can be shrunk and kept.

import type { Sleep } from './operations/time.js';
import type { Population } from './people.js';

export interface Setup {
  /** For the chance that is left once the steps are fixed: latencies, jitter and ids. */
  seed: number;
  start: string;
  /** Its steps come one at a time, and are held against the model in place of the judge: see calm/. */
  calm?: boolean;
  /** The processes at the start. */
  processes: number;
  /** Multiplies the engine's intervals, and the promises stated in them. A history with 1 costs the most. */
  slowdown: number;
  quotaPerMinute: number;
  rampMs: number;
  maxFcmLatencyMs: number;
  /** One way. */
  maxStoreLatencyMs: number;
  /** Some of the people have dead, malformed or foreign tokens. */
  badTokens: boolean;
  /** People have several devices, share some, and come in files. It names the form of their user ids. */
  population?: Population;
  /** What users make their calls through. Without it, they call the service itself. */
  through?: 'library' | 'cli' | 'servers';
  /** Every process holds larger campaigns for approval, as a server would. */
  approveAbove?: number;
  webhooks: boolean;
  /** How long after the last step the faults stop. */
  calmAfterMs: number;
  /** How long the processes then stay awake with nothing to do, before idle time is skipped. */
  patienceMs: number;
  /** This long after all work has ended, some of it is asked for again. */
  later?: Sleep;
}

export interface Step {
  /** From the start, not counting skipped time. */
  atMs: number;
  /** The name of an operation. The other fields are its arguments. */
  do: string;
  [argument: string]: unknown;
}

export interface History {
  setup: Setup;
  steps: Step[];
}
