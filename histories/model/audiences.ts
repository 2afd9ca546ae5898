// "Saved audiences" and "Dead tokens", in docs/campaigns.md.
import type { Recipient } from '../judge/orders.js';
import { numbered } from './reading.js';
import { type ListedRow, type Model, Refusal, Unsure } from './state.js';

const devicesIn = (rows: readonly ListedRow[]) => new Set(rows.map(({ recipient }) => recipient.target)).size;

export function saveAudience(model: Model, name: string, people: readonly Recipient[], force: boolean): void {
  const [before = [], rows] = [model.saved.get(name), numbered(people)];
  const isUnderHalf = !force && devicesIn(rows) * 2 < devicesIn(before);
  if (isUnderHalf) throw before.some(({ erased }) => erased) ? new Unsure() : new Refusal('conflict');
  model.retired.push(before);
  model.saved.set(name, rows);
}

export function removeAudience(model: Model, name: string): void {
  const rows = model.saved.get(name);
  if (!rows) throw new Refusal('not-found');
  model.retired.push(rows);
  model.saved.delete(name);
}

/** With no `targets`, it forgets them all. Returns how many. */
export function clearDead({ dead }: Model, targets = [...dead.keys()]): number {
  return targets.filter((target) => dead.delete(target)).length;
}
