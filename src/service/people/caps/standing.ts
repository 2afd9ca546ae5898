// Where people stand under the caps, for a plan and for a lookup. Both go by the rule that the engine keeps to.
import type { Allowance, CountedMessage } from '../../../contract/caps.js';
import type { FoundMessage } from '../../../contract/lookup.js';
import { covers, ruleOn, type Use, usedBy } from '../../../policy/frequency-caps.js';
import { readCaps } from '../../../store/caps/caps.js';
import { deviceNameOf, personNamed } from '../../../store/caps/people.js';
import { addressOfSingle, readCampaignNames, readUses } from '../../../store/caps/uses.js';
import type { Scope } from '../../../store/scope.js';
import { SingleIds } from '../../singles/ids.js';
import type { SampledPeople } from './sample.js';

export async function isCapped(scope: Scope, category: string | undefined): Promise<boolean> {
  return category !== undefined && (await readCaps(scope.db.sql, scope)).some((cap) => covers(cap, category));
}

/** How many rows a new campaign would find capped at `startMs`, if nothing else were sent. Nothing if no cap covers it. */
export async function estimateCapped(
  scope: Scope,
  category: string | undefined,
  sample: SampledPeople | undefined,
  startMs: number,
): Promise<number | undefined> {
  if (category === undefined || !sample) return undefined;
  const caps = (await readCaps(scope.db.sql, scope)).filter((cap) => covers(cap, category));
  if (caps.length === 0) return undefined;
  const uses = await readUses(scope.db.sql, scope, sample.people);
  const message = { campaign: 0, single: 0, category };
  const capped = sample.people.filter((person) => ruleOn(message, uses.get(person) ?? [], caps, startMs) !== 'allowed');
  return capped.length * sample.weight;
}

/** The allowances that `who`, and the people whom these messages were for, have used some of. */
export async function allowancesOf(scope: Scope, who: string, messages: readonly FoundMessage[]): Promise<Allowance[]> {
  const { db } = scope;
  const caps = await readCaps(db.sql, scope);
  if (caps.length === 0) return [];
  const names = new Map<number, string>();
  for (const { userId, target } of [...messages, { userId: who, target: null }, { userId: null, target: who }]) {
    if (userId !== null) names.set(personNamed(userId), userId);
    else if (target !== null) names.set(personNamed(deviceNameOf(target)), target);
  }
  const usesByPerson = await readUses(db.sql, scope, [...names.keys()]);
  const all = [...usesByPerson.values()].flat();
  const campaigns = await readCampaignNames(scope, all);
  const ids = all.some(({ campaign }) => campaign === scope.singles) ? await SingleIds.of(scope) : undefined;
  const describe = ({ campaign, single, category, atMs }: Use): CountedMessage => ({
    ...(campaign === scope.singles
      ? { campaign: null, id: ids?.idOf(addressOfSingle(single)) }
      : { campaign: campaigns.get(campaign) ?? null }),
    category,
    at: new Date(atMs).toISOString(),
  });

  return [...names].flatMap(([person, name]) =>
    caps.flatMap((cap) => {
      const used = usedBy(usesByPerson.get(person) ?? [], cap, db.now()).sort((a, b) => b.atMs - a.atMs);
      const blocking = used[cap.max - 1];
      const fullUntil = blocking ? new Date(blocking.atMs + cap.perMs).toISOString() : null;
      return used.length > 0 ? { who: name, cap, usedBy: used.map(describe), fullUntil } : [];
    }),
  );
}
