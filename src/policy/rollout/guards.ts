/*
 * Judges a rollout's latency and errors against its limits. Running time is cut into 60 slices to the window. A breach
 * begins as soon as one slice is surely over a limit, or the whole window is. It ends when the last sixth of the window
 * is normal. One that has lasted the whole window is sustained, and takes the rollout back a step.
 */

import type { Guards } from '../../contract/rollout-plan.js';
import type { GuardName, GuardWindow, Reading } from '../../contract/rollout-status.js';
import { countOf, emptyHistogram, type Histogram, merge, percentile } from '../histogram.js';

/** What the new route did. Dead tokens are not errors, and latency runs from the write to the answer. */
export interface Figures {
  requests: number;
  errors: number;
  latency: readonly number[];
}

/** `timed` requests have a latency, and `slow` ones were over the limit. A tuple, because sixty are stored each tick. */
type Slice = [ms: number, requests: number, errors: number, timed: number, slow: number];

/** The guards' memory: one window of running time, in slices. */
export interface GuardMemory {
  open: { ms: number; requests: number; errors: number; latency: Histogram };
  /** Newest first. */
  slices: Slice[];
  /** The last slice that had traffic, or the one that began a breach. */
  latest: Reading | null;
  /** `forMs` counts only time with traffic: silence shows neither health nor harm. */
  breach: { guards: GuardName[]; forMs: number } | null;
}

export const hourMs = 3_600_000;
/** p95 is over a limit exactly when more than this share of requests are. */
export const slowLimitPercent = 5;
const slicesPerWindow = 60;
/** A breach ends only when this much of a window is normal as a whole, so one that flickers counts as one. */
const calmFraction = 1 / 6;
/** A figure is surely over its limit when it is this many standard deviations above, on at least this many requests. */
const sureDeviations = 3;
const sureCount = 5;

export function freshGuardMemory(): GuardMemory {
  return { open: emptySlice(), slices: [], latest: null, breach: null };
}

function emptySlice(): GuardMemory['open'] {
  return { ms: 0, requests: 0, errors: 0, latency: emptyHistogram() };
}

/** Adds `ms` of running time and its figures. `sustained` means a breach has lasted the whole window and still stands. */
export function observe(
  watch: GuardMemory,
  guards: Guards,
  ms: number,
  figures: Figures,
): { watch: GuardMemory; sustained: boolean } {
  const windowMs = guards.windowHours * hourMs;
  const open = {
    ms: watch.open.ms + ms,
    requests: watch.open.requests + figures.requests,
    errors: watch.open.errors + figures.errors,
    latency: merge(watch.open.latency, figures.latency),
  };
  const slice = sliceOf(open, guards);
  let breach = watch.breach ?? breachOf(overLimit(slice, guards, 'surely'));
  const closes = open.ms >= windowMs / slicesPerWindow;
  const latest = open.requests > 0 && (closes || breach !== watch.breach) ? readingOf(open) : watch.latest;
  if (!closes) return { watch: { ...watch, open, latest, breach }, sustained: false };

  const slices = newest([slice, ...watch.slices], windowMs);
  const recent = sum(newest(slices, windowMs * calmFraction));
  const [, recentRequests] = recent;
  const recently = overLimit(recent, guards, 'barely');
  const allWindow = overLimit(sum(slices), guards, 'surely');
  // A figure only a little over its limit is lost in one slice's noise, and shows over the window.
  if (!breach) breach = breachOf(recently.filter((name) => allWindow.includes(name)));
  if (breach && open.requests > 0) {
    // The healthy time before a breach must not dilute it away.
    const judgedAlone = breach.forMs >= windowMs * calmFraction;
    const calm = judgedAlone && recently.length === 0 && recentRequests >= guards.minRequests * calmFraction;
    breach = calm ? null : { guards: recently.length > 0 ? recently : breach.guards, forMs: breach.forMs + open.ms };
  }
  const sustained =
    breach !== null &&
    breach.forMs >= windowMs &&
    overLimit(slice, guards, 'barely').some((name) => allWindow.includes(name));
  return { watch: { open: emptySlice(), slices, latest, breach }, sustained };
}

function sliceOf({ ms, requests, errors, latency }: GuardMemory['open'], guards: Guards): Slice {
  return [ms, requests, errors, countOf(latency), countOf(latency, guards.p95Ms)];
}

/** The last window of finished slices, which is what decides whether a rollout moves on. */
export function windowOf(watch: GuardMemory, guards: Guards): GuardWindow {
  return judged(watch.slices, guards);
}

/** For showing: with the unfinished slice too, so that the figures are those of this moment. */
export function windowSoFar(watch: GuardMemory, guards: Guards): GuardWindow {
  return judged([sliceOf(watch.open, guards), ...watch.slices], guards);
}

/** The stretch that must be normal for a breach to end, and how the latest such stretch stands. */
export function recoveryOf(watch: GuardMemory, guards: Guards) {
  const spanMs = guards.windowHours * hourMs * calmFraction;
  const soFar = windowSoFar({ ...watch, slices: newest(watch.slices, spanMs) }, guards);
  return { spanMs, minRequests: Math.ceil(guards.minRequests * calmFraction), soFar };
}

function judged(slices: Slice[], guards: Guards): GuardWindow {
  const total = sum(slices);
  const [, requests, errors, timed, slow] = total;
  return {
    requests,
    errorPercent: percentOf(errors, requests),
    slowPercent: percentOf(slow, timed),
    enoughTraffic: requests >= guards.minRequests,
    normal: overLimit(total, guards, 'barely').length === 0,
  };
}

function overLimit([, requests, errors, timed, slow]: Slice, guards: Guards, how: 'barely' | 'surely'): GuardName[] {
  const over = (bad: number, all: number, limitPercent: number) => {
    const allowed = (all * limitPercent) / 100;
    if (how === 'barely') return bad > allowed;
    return bad >= sureCount && bad > allowed + sureDeviations * Math.sqrt(allowed * (1 - limitPercent / 100));
  };
  const names: GuardName[] = [];
  if (over(slow, timed, slowLimitPercent)) names.push('latency');
  if (over(errors, requests, guards.errorPercent)) names.push('errors');
  return names;
}

function breachOf(guards: GuardName[]): GuardMemory['breach'] {
  return guards.length > 0 ? { guards, forMs: 0 } : null;
}

function readingOf({ requests, errors, latency }: Figures): Reading {
  return { requests, errorPercent: percentOf(errors, requests), p95Ms: Math.ceil(percentile(latency, 0.95)) };
}

function percentOf(part: number, whole: number): number {
  return whole > 0 ? (100 * part) / whole : 0;
}

function newest(slices: Slice[], spanMs: number): Slice[] {
  let count = 0;
  for (let ms = 0; count < slices.length && ms < spanMs; count++) ms += (slices[count] as Slice)[0];
  return slices.slice(0, count);
}

function sum(slices: Slice[]): Slice {
  const total: Slice = [0, 0, 0, 0, 0];
  for (const slice of slices) {
    total[0] += slice[0];
    total[1] += slice[1];
    total[2] += slice[2];
    total[3] += slice[3];
    total[4] += slice[4];
  }
  return total;
}
