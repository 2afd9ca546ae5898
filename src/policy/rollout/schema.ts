import { z } from 'zod';
import { latencyBoundsMs } from '../histogram.js';

/** `grow` raises the ceiling, `move` shifts recipients to another route, `adopt` takes them over from another sender. */
export type RolloutUse = 'grow' | 'move' | 'adopt';

interface RolloutStep {
  percent: number;
  fromRps: number;
  toRps: number;
  rampHours: number;
  soakHours: number;
}

export interface Guards {
  p95Ms: number;
  errorPercent: number;
  /** How long a breach lasts before the rollout goes back a step. */
  windowHours: number;
  /** The fewest requests in a window that can show the new path to be healthy. */
  minRequests: number;
}

export interface RolloutRoute {
  endpoint?: string;
  proxy?: string;
  /** The path of a key file, never the key: a plan is stored and shared. */
  credentials?: string;
  region?: string;
}

export interface RolloutPlan {
  use: RolloutUse;
  fromRps: number;
  targetRps: number;
  /** The project's quota today. Only the advice depends on it. */
  quotaPerMinute: number;
  route?: RolloutRoute;
  steps: RolloutStep[];
  guards: Guards;
  /** Permits coarser steps and shorter times than Google's guide does. */
  allowUnsafe: boolean;
  advice: string[];
}

const rps = z.number().min(0).max(1e9);
const hours = z.number().min(0).max(8760);
const url = z.url({ protocol: /^https?$/, error: 'expected an http:// or https:// address' }).max(2000);

const route = z.strictObject({
  endpoint: url.optional(),
  proxy: url.optional(),
  credentials: z
    .string()
    .regex(/^(?!\s*\{|.*PRIVATE KEY).{1,1000}$/, 'expected the path of a key file, not the key itself')
    .optional(),
  region: z.string().min(1).max(100).optional(),
});

const step = z.strictObject({
  percent: z.number().positive().max(100),
  fromRps: rps.optional(),
  toRps: rps.optional(),
  rampHours: hours,
  soakHours: hours,
});

const guards = z.strictObject({
  p95Ms: z
    .number()
    .refine((ms) => latencyBoundsMs.includes(ms), `latency is measured at ${latencyBoundsMs.join(', ')}; use one`)
    .default(500),
  errorPercent: z.number().positive().lt(100).default(1),
  windowHours: hours.positive().default(1),
  minRequests: z.int().min(1).default(200),
});

export const planFile = z.strictObject({
  use: z.enum(['grow', 'move', 'adopt']).default('grow'),
  fromRps: rps.default(0),
  targetRps: rps.positive(),
  quotaPerMinute: z.number().positive().default(600_000),
  route: route.optional(),
  steps: z.array(step).min(1).max(200),
  guards: guards.prefault({}),
  allowUnsafe: z.boolean().default(false),
  advice: z.unknown().optional(),
});
