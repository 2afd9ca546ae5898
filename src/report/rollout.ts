import type { Chart, Point } from './chart.js';
import { formatCount, formatDuration, formatRate, hourMs, weekMs } from './format.js';
import type { Block, Page, Table } from './page.js';

export interface PlanToShare {
  use: 'grow' | 'move' | 'adopt';
  targetRps: number;
  quotaPerMinute: number;
  route?: { endpoint?: string; proxy?: string; credentials?: string; region?: string };
  steps: readonly { percent: number; fromRps: number; toRps: number; rampHours: number; soakHours: number }[];
  guards: { p95Ms: number; errorPercent: number; windowHours: number; minRequests: number };
  advice: readonly string[];
}

const uses = {
  grow: {
    title: 'growing FCM traffic to',
    summary: 'Each step raises the ceiling on the sending rate. Urgent messages are never held by it.',
    series: 'Ceiling',
    undone: 'returns the ceiling to where it began',
  },
  move: {
    title: 'moving FCM traffic of',
    summary: 'Each step moves more recipients to the new route. A recipient is on exactly one route at a time.',
    series: 'New route',
    undone: 'returns every recipient to the old route',
  },
  adopt: {
    title: 'adopting pushpace for',
    summary: 'Each step hands more recipients to pushpace. The old sender keeps the rest.',
    series: 'Sent by pushpace',
    undone: 'returns every recipient to the old sender',
  },
};

/** The plan as a document for colleagues or Firebase Support. Give it to `renderHtml` or `renderMarkdown`. */
export function rolloutPage(plan: PlanToShare): Page {
  const use = uses[plan.use];
  const { p95Ms, errorPercent, windowHours, minRequests } = plan.guards;
  const window = formatDuration(windowHours * hourMs);
  const last = scheduleOf(plan).at(-1);
  return {
    title: `Rollout plan: ${use.title} ${plan.targetRps.toLocaleString('en-US')} requests a second`,
    subtitle: use.summary,
    blocks: [
      {
        kind: 'figures',
        items: [
          { label: 'Target', value: formatRate(plan.targetRps) },
          { label: 'Steps', value: formatCount(plan.steps.length) },
          { label: 'Reaches 100% after', value: formatDuration(last?.risenMs ?? 0) },
          { label: 'Last soak ends after', value: formatDuration(last?.endMs ?? 0) },
        ],
      },
      { kind: 'chart', chart: rolloutChart(plan) },
      { kind: 'heading', text: 'Steps' },
      { kind: 'table', ...rolloutTable(plan) },
      {
        kind: 'paragraph',
        text: 'These are the earliest times. Holds, pauses and time with nothing running add to them.',
      },
      ...routeBlocks(plan),
      { kind: 'heading', text: 'Quota and Firebase Support' },
      { kind: 'list', items: plan.advice },
      { kind: 'heading', text: 'Guards' },
      {
        kind: 'table',
        columns: ['Guard', 'Limit', 'Measured as'],
        rows: [
          ['p95 latency', `${p95Ms} ms`, "From writing a request to FCM's answer. Local queueing is left out."],
          ['Errors', `${errorPercent}%`, "Of the new path's requests. Dead tokens are not errors."],
          ['Least traffic', `${formatCount(minRequests)} requests in ${window}`, 'With less, no step is promoted.'],
        ],
      },
      { kind: 'heading', text: 'Rollback plan' },
      {
        kind: 'list',
        ordered: true,
        items: [
          'As soon as latency or errors pass their limit, the rollout holds where it is. Held time is not soak.',
          `If the breach lasts ${window}, the rollout goes back one step at once, on every worker, with no deployment.`,
          `It goes back another step for each further ${window} of breach, until both figures are normal.`,
          'After a rollback it says why, and waits until a person resumes, advances or aborts it.',
          `A person can go back a step at any time, or abort, which ${use.undone}.`,
        ],
      },
      { kind: 'code', text: ['status', 'pause', 'back', 'abort'].map((verb) => `pushpace rollout ${verb}`).join('\n') },
    ],
  };
}

export function rolloutTable(plan: PlanToShare): Table {
  const weekly = plan.steps.every((step) => step.soakHours * hourMs >= weekMs);
  return {
    columns: [weekly ? 'Week' : 'Starts', 'Step', 'From', 'To', 'Rise', 'Soak'],
    rows: scheduleOf(plan).map((step) => [
      weekly ? Math.floor(step.startMs / weekMs) : formatDuration(step.startMs),
      `${step.percent}%`,
      formatRate(step.fromRps),
      formatRate(step.toRps),
      formatDuration(step.risenMs - step.startMs),
      formatDuration(step.endMs - step.risenMs),
    ]),
  };
}

export function rolloutChart(plan: PlanToShare): Chart {
  const points = scheduleOf(plan).flatMap((step): Point[] => [
    [step.startMs, step.fromRps],
    [step.risenMs, step.toRps],
    [step.endMs, step.toRps],
  ]);
  const quotaRps = plan.quotaPerMinute / 60;
  return {
    title: 'Planned traffic',
    unit: 'requests a second',
    series: [{ name: uses[plan.use].series, style: 'area', points }],
    // A quota far above the plan would flatten it.
    lines: quotaRps > 2 * plan.targetRps ? [] : [{ label: `Quota today, ${formatRate(quotaRps)}`, value: quotaRps }],
  };
}

function scheduleOf({ steps }: PlanToShare) {
  let endMs = 0;
  return steps.map((step) => {
    const startMs = endMs;
    const risenMs = startMs + step.rampHours * hourMs;
    endMs = risenMs + step.soakHours * hourMs;
    return { ...step, startMs, risenMs, endMs };
  });
}

/** The document leaves the company, so it shows no password in an address and no path to a key. */
function routeBlocks({ route = {} }: PlanToShare): Block[] {
  const items = [
    route.endpoint && `Endpoint: ${new URL(route.endpoint).origin}`,
    route.proxy && `Proxy: ${new URL(route.proxy).origin}`,
    route.credentials && 'Credentials: a key file of its own',
    route.region && `Workers in region: ${route.region}`,
  ].filter((item): item is string => Boolean(item));
  if (items.length === 0) return [];
  return [
    { kind: 'heading', text: 'The new route' },
    { kind: 'list', items },
  ];
}
