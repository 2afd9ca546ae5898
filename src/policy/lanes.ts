/** Indexes into `lanes`. */
export const urgentLane = 0;
export const normalLane = 1;
export const bulkLane = 2;

/**
 * A lane, split where single sends are protected from campaigns. A person is usually waiting for a single send.
 *
 * Classes of a lower `rank` go first. Whatever goes before it, a class that has work gets `minShare` of the rate.
 */
export const trafficClasses = [
  { name: 'urgentSingles', rank: 0, minShare: 0 },
  { name: 'urgentCampaigns', rank: 1, minShare: 0.05 },
  { name: 'normalSingles', rank: 2, minShare: 0.25 },
  { name: 'normalCampaigns', rank: 2, minShare: 0.05 },
  { name: 'bulk', rank: 3, minShare: 0.05 },
] as const;
export type TrafficClass = (typeof trafficClasses)[number]['name'];
export type ByClass<T> = Record<TrafficClass, T>;

export function byClass<T>(valueFor: (entry: (typeof trafficClasses)[number]) => T): ByClass<T> {
  return Object.fromEntries(trafficClasses.map((entry) => [entry.name, valueFor(entry)])) as ByClass<T>;
}

export const minShares = byClass<number>(({ minShare }) => minShare);

export const singleClasses: readonly TrafficClass[] = ['urgentSingles', 'normalSingles'];

export function trafficClassOf(lane: number, isSingle: boolean): TrafficClass {
  if (lane === urgentLane) return isSingle ? 'urgentSingles' : 'urgentCampaigns';
  if (lane === normalLane) return isSingle ? 'normalSingles' : 'normalCampaigns';
  return 'bulk';
}
