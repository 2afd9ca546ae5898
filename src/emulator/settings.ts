import { z } from 'zod';
import { invalid } from '../contract/errors.js';
import { answerNames } from './answers.js';

const dayMs = 86_400_000;
const delayMs = z.number().min(0).max(dayMs);
const timeMs = z.number().min(0);
const share = z.number().min(0).max(1);
const positive = z.int().min(1);
const off = <T extends z.ZodType>(schema: T) => schema.nullable().default(null);

/** Seconds, the HTTP date that many seconds ahead, or any text to send as it is. */
const retryAfter = z.union([
  z.int().min(0),
  z.strictObject({ dateInSeconds: z.number() }),
  z.string().regex(/^[ -~]*$/, 'must be printable ASCII'),
]);

const fault = z.strictObject({
  answer: z.enum(answerNames),
  /** The window, counted from the first request. */
  fromMs: timeMs.optional(),
  untilMs: timeMs.optional(),
  probability: share.optional(),
  targets: z.array(z.string()).optional(),
  targetPrefix: z.string().optional(),
  /** A stable share of all targets. */
  targetShare: share.optional(),
  /** Only each target's first so many requests inside the window. */
  firstAttempts: positive.optional(),
  /** Stop after this many hits. */
  count: positive.optional(),
  retryAfter: retryAfter.optional(),
  /** Deliver the message, whatever the sender is told. */
  deliver: z.boolean().optional(),
  latencyMs: delayMs.optional(),
  status: z.int().min(200).max(599).optional(),
  body: z.string().optional(),
});

/** A list of targets, or a stable share of all of them. */
const chosen = z.union([z.array(z.string()), share]).default(0);

const modelShape = {
  seed: z.int().default(1),
  /** When set, any other project is denied. */
  projectId: off(z.string().min(1)),
  requireBearer: z.boolean().default(false),

  quotaPerMinute: z.number().positive().default(600_000),
  /** A shorter window holds proportionally less. */
  quotaWindowMs: z.number().positive().default(60_000),
  /** Time from the first request to the first refill. */
  quotaPhaseMs: timeMs.default(37_000),
  quotaRetryAfter: off(z.union([z.enum(['seconds', 'date', 'junk']), z.int().min(0)])),
  otherSenderShare: share.default(0),
  devicePerMinute: positive.nullable().default(240),
  devicePerHour: positive.nullable().default(5000),
  capacityPerSecond: off(positive),
  capacityAnswer: z.enum(answerNames).default('unavailable'),

  latencyMs: z
    .union([delayMs, z.tuple([delayMs, delayMs]).refine(([min, max]) => min <= max, 'must be [lowest, highest]')])
    .default(0),
  /** Added latency, in straight lines between points counted from the first request. */
  latencyCurve: z
    .array(z.strictObject({ atMs: timeMs, addMs: delayMs }))
    .transform((points) => points.toSorted((a, b) => a.atMs - b.atMs))
    .default([]),
  latencyUnderLoad: off(z.strictObject({ abovePerSecond: z.number().min(0), addMsPerThousand: delayMs })),

  dead: chosen,
  malformed: chosen,
  otherProject: chosen,
  badApnsKey: chosen,
  hot: chosen,
  strictTokens: z.boolean().default(false),
  maxPayloadBytes: positive.default(4096),
  faults: z.array(fault).default([]),
};

const frontShape = {
  maxStreams: positive.max(2 ** 31 - 1).default(100),
  settingsDelayMs: z.union([delayMs, z.literal('never')]).default(0),
  goawayEvery: off(positive),
  goawayCode: z.int().min(0).max(13).default(0),
  cutEvery: off(positive),
  idleTimeoutMs: delayMs.min(1).nullable().default(240_000),
  maxAgeMs: delayMs.min(1).nullable().default(3_600_000),
  maxIdlePings: z.int().min(0).nullable().default(2),
  ignorePings: z.boolean().default(false),

  tokenLifetimeSeconds: positive.default(3600),
  tokenDelayMs: delayMs.default(0),
  tokenFailure: off(z.enum(['unavailable', 'invalid_grant', 'hang'])),
};

export const modelSchema = z.strictObject(modelShape);
export const emulatorSchema = z.strictObject({ ...modelShape, ...frontShape });

export type Fault = z.output<typeof fault>;
export type RetryAfter = z.output<typeof retryAfter>;
export type ModelSettings = z.output<typeof modelSchema>;
export type EmulatorSettings = z.output<typeof emulatorSchema>;

export function parseSettings<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const causes = result.error.issues.slice(0, 5).map(({ path, message }) => [path.join('.'), message].filter(Boolean));
  throw invalid(`Bad emulator settings: ${causes.map((cause) => cause.join(': ')).join('; ')}`);
}

export function modelSettingsOf(settings: Partial<EmulatorSettings>): Partial<ModelSettings> {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => name in modelShape));
}
