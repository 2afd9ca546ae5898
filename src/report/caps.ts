// Frequency caps in words, for terminals and pages.
import type { FrequencyCap } from '../contract/caps.js';
import { counted } from '../text/numbers.js';
import { dayMs, hourMs, minuteMs, secondMs } from './format.js';

const units = { d: dayMs, h: hourMs, m: minuteMs, s: secondMs };

/** Exactly, and as it would be typed. */
export function periodWords(perMs: number): string {
  if (perMs === dayMs) return '24h';
  const [unit, unitMs] = Object.entries(units).find(([, ms]) => perMs % ms === 0) ?? ['ms', 1];
  return `${perMs / unitMs}${unit}`;
}

/** `at most 2 messages of "offers" in 24h` */
export function capWords({ category, max, perMs }: FrequencyCap): string {
  const kind = category === null ? 'with a category' : `of ${JSON.stringify(category)}`;
  return `at most ${counted(max, 'message')} ${kind} in ${periodWords(perMs)}`;
}
