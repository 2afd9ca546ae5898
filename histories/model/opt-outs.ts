// "Opt-outs", in docs/on-call.md.
import { isAmong } from './reading.js';
import type { Model, Row } from './state.js';

export function hasOptedOut(model: Model, row: Pick<Row, 'recipient' | 'userIds'>, category: string | undefined) {
  const covering = model.optOuts.filter((one) => one.category === undefined || one.category === category);
  return isAmong(
    covering.map(({ who }) => who),
    row,
  );
}

/** Returns how many it changed. */
export function setOptedOut(model: Model, names: readonly string[], given: string | undefined, optedOut: boolean) {
  const category = given?.toLowerCase();
  const theirs = model.optOuts.filter((one) => one.category === category && names.includes(one.who));
  const added = names.filter((name) => !theirs.some(({ who }) => who === name));
  if (optedOut) model.optOuts.push(...added.map((who) => ({ who, category })));
  else model.optOuts = model.optOuts.filter((one) => !theirs.includes(one));
  return optedOut ? added.length : theirs.length;
}
