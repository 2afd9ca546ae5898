// What a scenario is. The built-in ones are written in the same form as a user's file.
import { z } from 'zod';
import { parseDurationMs } from '../contract/duration.js';
import { invalid, messageOf } from '../contract/errors.js';
import { defaultQuotaPerMinute, resolveSettings, type SettingsInput } from '../contract/settings.js';
import { lanes } from '../contract/states.js';
import { instantMs } from '../contract/values.js';
import { answerNames } from '../emulator/answers.js';
import { defaultStart } from './world.js';

const maxMessages = 5_000_000;
const maxHours = 6;

/** A value that one of pushpace's own readers checks. */
const readBy = <T>(read: (value: unknown) => T) =>
  z.unknown().transform((value, context) => {
    try {
      return read(value);
    } catch (error) {
      context.addIssue({ code: 'custom', message: value === undefined ? 'is missing' : messageOf(error) });
      return z.NEVER;
    }
  });

const durationMs = readBy(parseDurationMs).refine((ms) => ms <= maxHours * 3_600_000, `must be at most ${maxHours}h`);
const spanMs = durationMs.refine((ms) => ms >= 1000, 'must be at least 1s');
const share = z.number().min(0).max(1);
const perSecond = z.number().min(1).max(1e6);
const quota = z.number().min(60).max(60_000_000);

const campaign = z.strictObject({
  recipients: z.int().min(1),
  at: durationMs.default(0),
  priority: z.enum(lanes).default('bulk'),
  rate: z.number().min(0.01).max(1e6).optional(),
  spread: spanMs.optional(),
  expires: spanMs.optional(),
});

const singles = z.strictObject({
  perSecond: z.number().positive().max(10_000),
  priority: z.enum(lanes).default('normal'),
  from: durationMs.default(0),
  to: durationMs,
});

const period = z.strictObject({
  label: z.string().max(60).default('trouble'),
  from: durationMs.default(0),
  to: durationMs.optional(),
  /** The part of all requests that get `answer`, whatever the load. */
  errors: share.optional(),
  /** Requests past this many a second get `answer`. Two numbers are its start and its end. */
  capacity: z.union([perSecond, z.tuple([perSecond, perSecond])]).optional(),
  answer: z.enum(answerNames).default('unavailable'),
  retryAfter: durationMs.optional(),
  latency: durationMs.optional(),
  otherSenderShare: share.optional(),
});

const scenario = z.strictObject({
  title: z.string().min(1).max(100).default('Your scenario'),
  description: z.string().max(1000).default(''),
  start: readBy(instantMs).prefault(defaultStart),
  duration: spanMs.prefault('1h'),
  settings: z
    .strictObject({
      quotaPerMinute: quota.default(defaultQuotaPerMinute),
      ramp: z.string().optional(),
      quietWindows: z.boolean().optional(),
      blackouts: z.custom<SettingsInput['blackouts']>().optional(),
    })
    .prefault({}),
  campaigns: z.array(campaign).max(100).default([]),
  singles: z.array(singles).max(10).default([]),
  fcm: z
    .strictObject({
      quotaPerMinute: quota.optional(),
      quotaRetryAfter: z.boolean().default(false),
      latency: durationMs.prefault('70ms'),
      dead: share.default(0),
    })
    .prefault({}),
  periods: z.array(period).max(100).default([]),
});

export type ScenarioFile = z.input<typeof scenario>;
/** Times are milliseconds: `start` since 1970, and the rest since `start`. */
export type Scenario = z.output<typeof scenario>;

export function checkScenario(json: unknown): Scenario {
  const parsed = scenario.safeParse(json);
  const problems = parsed.success
    ? [...mistakesIn(parsed.data)]
    : parsed.error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || 'the file'}: ${message}`);
  if (parsed.success && problems.length === 0) return parsed.data;
  const shown = problems.slice(0, 6).map((problem) => `\n  - ${problem.slice(0, 300)}`);
  throw invalid(`The scenario is not valid:${shown.join('')}`);
}

/** How many single sends a stream has made by this time. */
export function singlesBy({ perSecond, from, to }: Scenario['singles'][number], atMs: number): number {
  return Math.floor((Math.max(0, Math.min(to, atMs) - from) * perSecond) / 1000);
}

export function messagesIn({ campaigns, singles, duration }: Scenario): number {
  const counts = [...campaigns.map((one) => one.recipients), ...singles.map((one) => singlesBy(one, duration))];
  return counts.reduce((sum, count) => sum + count, 0);
}

function* mistakesIn(checked: Scenario): Generator<string> {
  const messages = messagesIn(checked);
  if (messages === 0) yield 'there is nothing to send: give "campaigns" or "singles"';
  if (messages > maxMessages)
    yield `it has ${messages} messages, and the limit is ${maxMessages}: scale the quota and the audience down together`;
  for (const [index, { at, rate, spread }] of checked.campaigns.entries()) {
    if (at >= checked.duration) yield `campaigns[${index}].at: is after the scenario's "duration" has ended`;
    if (rate !== undefined && spread !== undefined) yield `campaigns[${index}]: give a rate or a spread, not both`;
  }
  for (const list of ['singles', 'periods'] as const)
    for (const [index, { from, to = checked.duration }] of checked[list].entries())
      if (to <= from) yield `${list}[${index}]: must end after it begins`;
  try {
    resolveSettings({ options: checked.settings });
  } catch (error) {
    yield `settings.${messageOf(error)}`;
  }
}
