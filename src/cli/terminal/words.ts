// Plans and campaigns in words.

import type { CampaignStatus } from '../../contract/campaigns.js';
import type { CampaignPlan } from '../../contract/drafts.js';
import type { Phase } from '../../contract/overview.js';
import type { Counts } from '../../contract/states.js';
import { userIdWords } from '../../contract/user-ids.js';
import { quietUntilMs } from '../../policy/quiet.js';
import { formatClockTime, formatCount, formatDuration, formatRate, plain } from '../../report/format.js';
import type { Table } from '../../report/index.js';
import { counted } from '../../text/numbers.js';
import { columnWords, localeWords, zoneTableOf } from '../campaign/plan-reading.js';
import { unnamedProject } from '../open-client.js';
import { inCommands, inFlags } from './vocabulary.js';

export { counted };
export const clockTime = (ms: number, seconds = false) => formatClockTime(ms, { nowMs: Date.now(), seconds });

export type Fact = [label: string, value: string];
export const factLines = (facts: Fact[]) => facts.map(([label, value]) => `  ${label.padEnd(11)} ${plain(value)}`);

export async function tableLines(table: Table, whenEmpty = ''): Promise<string[]> {
  return [table.rows.length === 0 ? whenEmpty : (await import('../../report/terminal.js')).terminalTable(table)];
}

/** `12 duplicate, 1 not-a-token` */
export const reasonWords = (byReason: Record<string, number>) =>
  Object.entries(byReason)
    .map(([reason, count]) => `${formatCount(count)} ${reason}`)
    .join(', ');

export function placeWords({ project, destination }: { project: string; destination: string }): string {
  return project === unnamedProject ? destination : `${project} at ${destination}`;
}

export function planFacts(plan: CampaignPlan): Fact[] {
  const { sendable, toSend, total, startMs, endMs, zones, locales, largest, repeat } = plan;
  const columns = columnWords(plan.columns);
  const facts: Fact[] = [
    ['Project', placeWords(plan)],
    ['Recipients', `${formatCount(sendable)}${sendable === total ? '' : ` of ${counted(total, 'row')}`}`],
    ...Object.entries(plan.skipped).map(
      ([reason, { count, at, words }], index): Fact => [
        index === 0 ? 'Skipped' : '',
        `${formatCount(count)} ${words} (${reason}: ${at.join(', ')}${count > at.length ? ', …' : ''})`,
      ],
    ),
  ];
  if (columns) facts.push(['Columns', columns]);
  if (plan.columns) facts.push(['User ids', userIdWords(plan.userIds)]);
  if (locales) facts.push(['Locales', localeWords(locales)]);
  if (repeat) facts.push(['Repeat', inCommands(repeat.words, repeat.campaign)]);
  if (repeat || toSend !== sendable) facts.push(['To send', formatCount(toSend)]);
  if (plan.capped) facts.push(['Capped', `about ${formatCount(plan.capped)} of them would be over a frequency cap`]);
  if (plan.dryRun) facts.push(['Dry run', 'FCM checks each message and delivers none']);
  if (toSend === 0 || repeat) return facts;
  if (plan.needsApproval) facts.push(['Approval', 'it waits for a second person, so the times below may be later']);
  if (plan.sample) facts.push(['Message', shortened(JSON.stringify(plan.sample), 200)]);
  if (largest) facts.push(['Payload', `at most ${formatCount(largest.bytes)} bytes (${largest.at})`]);
  if (zones) {
    const rest =
      zones.unknownRows > 0 ? `; ${zones.defaultZone} for ${counted(zones.unknownRows, 'row')} with no known zone` : '';
    facts.push(['Zones', `${zones.count}${rest}`]);
  }
  if (endMs - startMs >= 1000)
    facts.push([
      'Rate',
      `up to ${formatRate(plan.peakRate)}, on a quota of ${formatCount(plan.quotaPerMinute)} a minute`,
    ]);
  if (startMs > Date.now() + 1000)
    facts.push(['Starts', `${clockTime(startMs)}, in ${formatDuration(startMs - Date.now())}`]);
  if (endMs - startMs >= 1000) {
    const [half, most, all] = [plan.halfMs, plan.mostMs, endMs].map((ms) => clockTime(ms, true));
    facts.push(['Takes', `${formatDuration(endMs - startMs)}: 50% by ${half}, 90% by ${most}, all by ${all}`]);
  }
  const heldUntilMs = plan.quietWindows ? quietUntilMs(startMs) : undefined;
  if (heldUntilMs) facts.push(['Held', `by a quiet window until ${clockTime(heldUntilMs)}`]);
  if (plan.quietCostMs >= 1000)
    facts.push([
      'Quiet',
      `windows around the quarter hours add ${formatDuration(plan.quietCostMs)}; --no-quiet-windows sends through them`,
    ]);
  return facts;
}

export async function zoneLines(plan: CampaignPlan): Promise<string[]> {
  const table = zoneTableOf(plan);
  return table ? ['', ...(await tableLines(table))] : [];
}

/** Enough of a token to tell it from others. */
export const briefTarget = (target: string) =>
  target.length > 40 ? `${target.slice(0, 22)}…${target.slice(-6)}` : target;

export const shortened = (text: string, most: number) => (text.length > most ? `${text.slice(0, most)}…` : text);

export function remarkLines({ warnings = [], advice }: { warnings?: string[]; advice: string[] }): string[] {
  const remarks = [
    ...warnings.map((text) => `Warning: ${inFlags(text)}`),
    ...advice.map((text) => `Advice: ${inFlags(text)}`),
  ];
  if (!process.stderr.isTTY) return remarks;
  const line = new RegExp(`(.{1,${Math.max(20, process.stderr.columns - 3)}})(?: |$)`, 'g');
  return remarks.map((text) => text.replace(line, '$1\n  ').trimEnd());
}

const countNames = ['accepted', 'dead', 'failed', 'expired', 'unknown', 'skipped', 'cancelled', 'pending'] as const;

/** What `send --json` prints. */
export function briefOf(status: CampaignStatus) {
  const { id, state, total, cause } = status;
  return { id, state, total, ...Object.fromEntries(countNames.map((name) => [name, status[name]])), cause };
}

/** `9,500 accepted, 12 dead` */
export function countWords(counts: Partial<Counts>): string {
  const shown = countNames.filter((name) => counts[name] || name === 'accepted');
  return shown.map((name) => `${formatCount(counts[name] ?? 0)} ${name}`).join(', ');
}

/** By outcome, then by reason. */
export type Reasons = Map<string, Map<string, { count: number; detail: string | undefined }>>;

const maxReasonsShown = 8;

function skippedWords({ skipped, skippedBy }: CampaignStatus): string {
  return Object.entries(skippedBy).find(([, count]) => count === skipped)?.[0] ?? reasonWords(skippedBy);
}

export function statusLines(status: CampaignStatus, reasons: Reasons = new Map()): string[] {
  const { id, state, total, cause, maybeSent } = status;
  const line = (label: string, count: number, note = '') =>
    `  ${label.padEnd(10)} ${formatCount(count).padStart(formatCount(total).length)}  ${note}`.trimEnd();
  const notes: Record<string, string> = {
    dead: 'gone for good: delete them (pushpace dead export)',
    unknown: 'may have gone out, so not sent again',
    skipped: skippedWords(status),
  };
  const reasonLines = (outcome: string) =>
    [...(reasons.get(outcome) ?? [])]
      .sort(([, a], [, b]) => b.count - a.count)
      .slice(0, maxReasonsShown)
      .map(([reason, { count, detail }]) => plain(line('', count, detail ? `${reason}: ${detail}` : reason)));
  return [
    `${status.dryRun ? 'Dry run' : 'Campaign'} ${id}: ${state}, ${counted(total, 'recipient')}`,
    ...(status.corrects === undefined ? [] : [`  It corrects ${status.corrects}.`]),
    ...(cause ? [`  ${plain(cause)}`] : []),
    ...countNames
      .filter((name) => status[name] > 0 || name === 'accepted')
      .flatMap((name) => [line(name, status[name], notes[name]), ...reasonLines(name)]),
    ...(maybeSent > 0
      ? [
          `  ${status.unknown >= maybeSent ? 'May have gone out' : 'Possible duplicates'}: ${formatCount(maybeSent)} had an attempt with no clear answer (maybeSent in the results).`,
        ]
      : []),
  ];
}

const phaseNames: Partial<Record<Phase['kind'], string>> = {
  stopped: 'waiting for a worker',
  'quota-hold': 'quota used up',
  unreachable: 'FCM unreachable',
  outage: 'FCM failing, probing',
  'sharing-quota': 'sharing the quota',
  'full-rate': 'full rate',
  'keeping-up': 'sending',
  capped: 'paced',
  idle: 'sending',
};

/** `ramping`, `quiet until 10:02` */
export function phaseWords({ kind, untilMs }: Phase): string {
  const until = untilMs ? ` until ${clockTime(untilMs, kind === 'waiting' || kind === 'quota-hold')}` : '';
  return `${phaseNames[kind] ?? kind}${until}`;
}
