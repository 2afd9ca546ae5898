// "Frequency caps", in docs/on-call.md.
import type { Bounds } from '../judge/doubts.js';
import { installationOf } from '../judge/lists.js';
import type { Recipient } from '../judge/orders.js';
import type { Cap, Model, Row, Use } from './state.js';

export const personOf = ({ userId, target }: Pick<Recipient, 'userId' | 'target'>): string =>
  userId ?? installationOf(target) ?? target;

const covers = (cap: Cap, category: string | undefined) =>
  category !== undefined && (cap.category ?? category) === category;

export const capsOver = ({ caps }: Model, category: string | undefined): Cap[] =>
  caps.filter((cap) => covers(cap, category));

/** Absent for a message that is neither capped nor counted. */
export function cappedCategoryOf(owner: Row['owner']): string | undefined {
  return owner.order.dryRun || (owner.kind === 'campaign' && owner.corrects) ? undefined : owner.category;
}

export const usesUnder = ({ uses }: Model, cap: Cap, person: string, atMs: number): Use[] =>
  uses.filter(
    (use) =>
      use.person === person && covers(cap, use.category) && (use.isVague ? use.lastAtMs : use.atMs) > atMs - cap.perMs,
  );

export function isCapped(
  model: Model,
  recipient: Recipient,
  { category, owner }: { category: string | undefined; owner?: Row['owner'] },
  atMs = model.nowMs,
): Bounds {
  const person = personOf(recipient);
  // A message that has reached a person also goes to their other devices.
  const own = model.uses.find((use) => use.person === person && use.owner === owner);
  const isFull = (counts: (use: Use) => boolean) =>
    capsOver(model, category).some(
      (cap) => usesUnder(model, cap, person, atMs).filter((use) => use !== own && counts(use)).length >= cap.max,
    );
  return {
    surely: !own?.isAccepted && isFull((use) => !use.mayBeForgotten && !(use.isVague && use.lastAtMs > use.atMs)),
    maybe: (!own?.isAccepted || own.mayBeForgotten === true) && isFull(() => true),
  };
}

export function count(model: Model, { recipient, owner }: Row, isAccepted: boolean): void {
  const [person, category] = [personOf(recipient), cappedCategoryOf(owner)];
  const earlier = model.uses.find((use) => use.person === person && use.owner === owner);
  if (earlier) earlier.lastAtMs = model.nowMs;
  if (category === undefined || earlier?.isAccepted) return;
  if (earlier) Object.assign(earlier, { atMs: model.nowMs, isAccepted });
  else model.uses.push({ person, owner, category, atMs: model.nowMs, lastAtMs: model.nowMs, isAccepted });
}

/** What a dead worker may have sent has no time of its own, so it may count from whenever it is found. */
export function findInDoubt(model: Model, { inDoubt, owner, recipient }: Row): void {
  const use = model.uses.find((one) => one.owner === owner && one.person === personOf(recipient));
  if (inDoubt && use) Object.assign(use, { isVague: true, lastAtMs: model.nowMs });
}

/** What a cap has counted stays counted. A new cap counts only what still has its rows. */
export function forgetRowsOf(model: Model, isGone: (owner: Row['owner'], person: string) => boolean): void {
  for (const use of model.uses.filter(({ owner, person }) => isGone(owner, person))) {
    Object.assign(use, { hasLostItsRow: true, isVague: true });
    use.mayBeForgotten ||= capsOver(model, use.category).length === 0;
  }
}

/** With no `max`, it removes the cap. */
export function changeCap(model: Model, given: Omit<Cap, 'max'> & { max?: number }): void {
  const { perMs, max } = given;
  const category = given.category?.toLowerCase();
  model.caps = model.caps.filter((cap) => cap.category !== category || cap.perMs !== perMs);
  if (max !== undefined) model.caps.push({ category, perMs, max });
  for (const row of model.rows) findInDoubt(model, row);
  for (const use of model.uses) use.mayBeForgotten ||= use.hasLostItsRow;
}
