// docs/erasure.md.
import { isNameOf } from '../judge/lists.js';
import type { Recipient } from '../judge/orders.js';
import { forgetRowsOf, personOf } from './caps.js';
import { end } from './endings.js';
import { mayBeRemoved } from './singles.js';
import { isPending, type ListedRow, type Model, Unsure } from './state.js';

type Named = Pick<Recipient, 'target' | 'userId'>;

const namedIn = (rows: readonly ListedRow[]): Named[] =>
  rows.flatMap(({ erased, recipient }) => (erased ? [] : recipient));

/** A user id stands for every device that any stored row gives it. */
function devicesOf(model: Model, names: readonly string[]): Set<string> {
  const theirs = (all: Named[]) =>
    new Set(all.flatMap((one) => (names.some((name) => isNameOf(one, name)) ? one.target : [])));
  const kept = model.rows.filter(({ owner }) => owner.kind === 'campaign' || !mayBeRemoved(model, owner));
  const dead = Array.from(model.dead, ([target, { userId }]) => ({ target, userId }));
  const surely = theirs([...namedIn([...kept, ...[...model.saved.values()].flat()]), ...dead]);
  const maybe = theirs(namedIn([...model.rows, ...model.retired.flat()]));
  if ([...maybe].some((target) => !surely.has(target))) throw new Unsure();
  return surely;
}

/** With `isPlan`, it changes nothing. */
export function erase(model: Model, names: readonly string[], isPlan = false) {
  const devices = devicesOf(model, names);
  const isTheirs = ({ recipient, erased }: ListedRow) => !erased && devices.has(recipient.target);
  const rows = model.rows.filter(isTheirs);
  const dead = [...devices].filter((target) => model.dead.has(target));
  const savedAudiences = [...model.saved].flatMap(([name, list]) => (list.some(isTheirs) ? name : [])).sort();
  const singleSends = rows.filter(({ owner }) => owner.kind === 'single');
  const isKept = singleSends.every(({ owner }) => owner.kind === 'single' && !mayBeRemoved(model, owner));
  const found = {
    devices: devices.size,
    ...(isKept && { singleSends: singleSends.length }),
    pending: rows.filter(isPending).length,
    deadTokens: dead.length,
    savedAudiences,
  };
  if (isPlan) return found;

  const people = [...names, ...[...devices].map((target) => personOf({ target }))];
  model.uses = model.uses.filter(({ person }) => !people.includes(person));
  forgetRowsOf(model, (owner, person) => rows.some((row) => row.owner === owner && personOf(row.recipient) === person));
  for (const row of rows.filter(isPending)) end(model, row, { outcome: 'cancelled', reason: 'erased' });
  for (const row of [...rows, ...[...model.saved.values(), ...model.retired].flat().filter(isTheirs)])
    row.erased = true;
  for (const target of dead) model.dead.delete(target);
  for (const optOut of model.optOuts)
    optOut.erased ||= [...names, ...devices].some((target) => isNameOf({ target }, optOut.who));
  return found;
}
