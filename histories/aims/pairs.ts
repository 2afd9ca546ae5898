// Every pair of a rule and a state in which it can meet a row, and which of them a history really had.
import type { Evidence } from '../judge/evidence.js';
import { Facts, type Row } from '../judge/facts.js';
import type { Rule, State } from './aim.js';
import { rules } from './rules.js';
import { states } from './states.js';

export interface Pair {
  name: string;
  rule: Rule;
  state: State;
}

const nameOf = (rule: Rule, state: State) => `${rule.name} meets a row that is ${state.name}`;

export const canMeet = ({ only, misses }: Rule, state: State) =>
  !misses?.includes(state.name) && (!only || !state.only || only === state.only);

/** State by state, so that a short run of seeds has every rule. */
export const pairs: Pair[] = states.flatMap((state) =>
  rules.filter((rule) => canMeet(rule, state)).map((rule) => ({ name: nameOf(rule, state), rule, state })),
);

const takenAtMs = ({ campaign, start }: Row) => campaign?.status.createdAtMs ?? start.toMs;

export function pairsMet(evidence: Evidence): Set<string> {
  const facts = new Facts(evidence);
  const met = new Set<string>();
  for (const delivery of facts.deliveries)
    for (const row of delivery.rows)
      for (const rule of rules)
        for (const atMs of rule.moments(row, delivery, facts)) {
          const state = atMs > takenAtMs(row) && states.find(({ holds }) => holds(row, atMs, delivery, facts));
          if (state) met.add(nameOf(rule, state));
        }
  return met;
}

export function pairsTable(countOf: (name: string) => number): string[] {
  const firstWidth = Math.max(...rules.map(({ name }) => name.length));
  const line = (first: string, cellOf: (state: State) => string) =>
    [first.padEnd(firstWidth), ...states.map((state) => cellOf(state).padStart(state.name.length))].join('  ');
  return [
    line('', ({ name }) => name),
    ...rules.map((rule) =>
      line(rule.name, (state) => (canMeet(rule, state) ? String(countOf(nameOf(rule, state))) : '-')),
    ),
  ];
}
