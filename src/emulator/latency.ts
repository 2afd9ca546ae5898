import type { ModelSettings } from './settings.js';

export function latencyOf(settings: ModelSettings, elapsedMs: number, perSecond: number, random: () => number): number {
  const { latencyMs, latencyCurve, latencyUnderLoad: load } = settings;
  const baseMs = typeof latencyMs === 'number' ? latencyMs : latencyMs[0] + (latencyMs[1] - latencyMs[0]) * random();
  const loadMs = load ? (Math.max(0, perSecond - load.abovePerSecond) * load.addMsPerThousand) / 1000 : 0;
  return baseMs + loadMs + onCurve(latencyCurve, elapsedMs);
}

function onCurve(points: ModelSettings['latencyCurve'], elapsedMs: number): number {
  const index = points.findLastIndex(({ atMs }) => atMs <= elapsedMs);
  const from = index < 0 ? undefined : points[index];
  if (!from) return 0;
  const to = points[index + 1];
  if (!to) return from.addMs;
  return from.addMs + ((to.addMs - from.addMs) * (elapsedMs - from.atMs)) / (to.atMs - from.atMs);
}
