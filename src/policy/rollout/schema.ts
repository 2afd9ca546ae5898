import { z } from 'zod';
import { latencyBoundsMs } from '../histogram.js';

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
  fromRps: rps.optional(),
  targetRps: rps.positive(),
  quotaPerMinute: z.number().positive().default(600_000),
  route: route.optional(),
  steps: z.array(step).min(1).max(200),
  guards: guards.prefault({}),
  allowUnsafe: z.boolean().default(false),
  advice: z.unknown().optional(),
});
