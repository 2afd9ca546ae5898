// What a simulation shows, as blocks for the terminal and for a page.

import { dayMs, formatClockTime, formatCount, formatDuration, formatPercent, hourMs } from '../report/format.js';
import type { Band, Block, Chart, Page, Point, Series, Table } from '../report/index.js';
import type { Comparison, RolloutSimulation, Simulation } from './index.js';
import type { Run } from './stage.js';
import type { Wait } from './waits.js';

const colors = ['blue', 'orange', 'purple'] as const;
const baselines =
  'Full speed sends at twice the quota, with the retry rule of the Admin SDK for Node. Fixed throttle sends evenly at 95% of the quota, with the same backoff as pushpace.';

/** What was simulated, at what scale, and for a rollout how it ended. */
export function summaryOf(simulation: Simulation): string[] {
  const { description, messages, seed } = simulation;
  const lines =
    simulation.kind === 'rollout'
      ? [simulation.scale, `${outcomeOf(simulation)} ${formatCount(messages)} messages, seed ${seed}.`]
      : [
          `${formatCount(messages)} messages at a quota of ${formatCount(simulation.scenario.settings.quotaPerMinute)} a minute, seed ${seed}.`,
        ];
  return [description, ...lines].filter(Boolean);
}

function outcomeOf({ phase, percent, elapsedMs }: RolloutSimulation): string {
  const where = `After ${formatDuration(elapsedMs)} it is at ${formatPercent(percent / 100)}`;
  return phase === 'rolled-back' ? `${where}, rolled back and waiting for a person.` : `${where}.`;
}

export function tableOf(simulation: Simulation): Table {
  if (simulation.kind === 'rollout')
    return {
      columns: ['Since the start', 'Share', 'What happened'],
      rows: simulation.events.map(({ atMs, percent, message }) => [
        `${Math.floor(atMs / dayMs)}d ${formatClockTime(atMs, { timeZone: 'UTC' })}`,
        formatPercent(percent / 100),
        message,
      ]),
    };
  const { runs } = simulation;
  const row = (label: string, cell: (run: Run) => string | number) => [label, ...runs.map(cell)];
  const ifAny = (label: string, count: (run: Run) => number) => (runs.some(count) ? [row(label, count)] : []);
  return {
    columns: ['', ...runs.map(({ sender }) => sender)],
    rows: [
      row('Accepted', (run) => run.accepted),
      row('Given up', (run) => run.givenUp),
      ...ifAny('Dead tokens', (run) => run.dead),
      ...ifAny('Still pending', (run) => run.pending),
      row('Requests', (run) => run.requests),
      row('429s', (run) => run.throttled),
      row('5xx and timeouts', (run) => run.errors),
      row('Busiest second', (run) => run.peakPerSecond),
      row('Last request after', (run) => formatDuration(run.finishedMs ?? Number.NaN)),
      ...waitRows(runs),
    ],
  };
}

/** A sender that had none of a lane's messages accepted has no figure for it. */
function waitRows(runs: Run[]): string[][] {
  const labelOf = ({ lane, kind }: Wait) => `Wait at p95: ${lane} ${kind}`;
  const labels = new Set(runs.flatMap(({ waits }) => waits.map(labelOf)));
  return [...labels].map((label) => [
    label,
    ...runs.map(({ waits }) => formatDuration(waits.find((wait) => labelOf(wait) === label)?.p95Ms ?? Number.NaN)),
  ]);
}

function chartOf(simulation: Comparison, title: string, unit: string, pointsOf: (run: Run) => Point[]): Chart {
  const { runs, scenario } = simulation;
  const endMs = 1000 * Math.max(...runs.map(({ perSecond }) => perSecond.requests.length));
  const series = runs.map(
    (run, index): Series => ({
      name: run.sender,
      color: colors[index],
      style: index === 0 ? 'area' : 'line',
      points: [...pointsOf(run), [run.perSecond.requests.length * 1000, run.pending > 0 ? Number.NaN : 0]],
    }),
  );
  const bands = scenario.periods.map(({ label, from, to = endMs }): Band => ({ label, fromMs: from, toMs: to }));
  return { title, unit, series, bands };
}

/** Means over a few seconds, so that a long run has a readable line. */
function smoothed({ runs }: Comparison, counts: number[]): Point[] {
  const seconds = Math.ceil(Math.max(...runs.map(({ perSecond }) => perSecond.requests.length)) / 250);
  return Array.from({ length: Math.ceil(counts.length / seconds) }, (_, index) => {
    const some = counts.slice(index * seconds, (index + 1) * seconds);
    return [index * seconds * 1000, some.reduce((sum, count) => sum + count) / some.length];
  });
}

function rateChart(simulation: Comparison): Chart {
  const { fcm, settings } = simulation.scenario;
  return {
    ...chartOf(simulation, 'Rate against quota', 'requests a second', (run) =>
      smoothed(simulation, run.perSecond.requests),
    ),
    lines: [{ label: 'quota', value: (fcm.quotaPerMinute ?? settings.quotaPerMinute) / 60 }],
  };
}

function comparisonCharts(simulation: Comparison): Chart[] {
  const refused = ({ perSecond: { errors, throttled } }: Run) =>
    smoothed(
      simulation,
      errors.map((count, second) => count + (throttled[second] ?? 0)),
    );
  return [
    rateChart(simulation),
    chartOf(simulation, 'Errors', '429s, 5xx and timeouts a second', refused),
    chartOf(simulation, 'Backlog', 'messages neither accepted nor given up', (run) => run.backlog),
  ];
}

function rolloutCharts({ hours, events, elapsedMs }: RolloutSimulation): Chart[] {
  const bands = events.flatMap(({ type, atMs }, index): Band[] =>
    type === 'held' ? [{ label: 'guard breached', fromMs: atMs, toMs: events[index + 1]?.atMs ?? elapsedMs }] : [],
  );
  const points = (field: keyof (typeof hours)[number]) =>
    hours.map((hour, index): Point => [(index + 1) * hourMs, hour[field]]);
  // The share goes back at once, from wherever the event before had left it.
  const turns = events.flatMap(({ type, atMs, percent }, index): Point[] => [
    [atMs, type === 'rolled-back' ? (events[index - 1]?.percent ?? percent) : percent],
    [atMs, percent],
  ]);
  const outline = [...turns, ...points('percent')].sort((a, b) => a[0] - b[0]);
  const share: Series = { name: 'new route', style: 'area', points: outline };
  const whole = { title: 'Share of the traffic', unit: 'percent', bands, series: [share] };
  const trouble = bands[0]?.fromMs;
  const near = share.points.filter(([ms]) => trouble !== undefined && Math.abs(ms - trouble) <= 6 * hourMs);
  const series: Series[] = [
    { name: 'requests', points: points('requests') },
    { name: 'dead tokens', color: 'grey', points: points('dead') },
    { name: 'errors', color: 'red', points: points('errors') },
  ];
  return [
    { ...whole, atLeast: 100 },
    ...(near.length > 0 ? [{ ...whole, title: 'Around the breach', series: [{ ...share, points: near }] }] : []),
    { title: 'What the new route saw', unit: 'each hour', bands, series },
  ];
}

export function pageOf(simulations: Simulation[]): Page {
  const only = simulations.length === 1 ? simulations[0] : undefined;
  const blocks = simulations.flatMap((simulation): Block[] => {
    const charts = simulation.kind === 'rollout' ? rolloutCharts(simulation) : comparisonCharts(simulation);
    return [
      ...(only ? [] : [{ kind: 'heading', text: simulation.title } as const]),
      { kind: 'paragraph', text: summaryOf(simulation).join(' ') },
      { kind: 'table', ...tableOf(simulation) },
      ...charts.map((chart): Block => ({ kind: 'chart', chart })),
    ];
  });
  return {
    title: only?.title ?? 'pushpace in trouble, simulated',
    subtitle: 'The real engine and store, against a model of FCM on a virtual clock.',
    blocks: [...blocks, ...notesOn(simulations).map((text): Block => ({ kind: 'paragraph', text }))],
  };
}

export const notesOn = (simulations: Simulation[]): string[] =>
  simulations.some(({ kind }) => kind === 'comparison') ? [baselines] : [];
