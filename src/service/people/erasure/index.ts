import type { Erasure } from '../../../contract/erasure.js';
import { invalid, PushpaceError } from '../../../contract/errors.js';
import { comparable } from '../../../message/user-id.js';
import { holdingProcess } from '../../../runtime/clock.js';
import { personalSubject } from '../../../store/access/audit.js';
import { slices } from '../../../store/database.js';
import { completeErasures } from '../../../store/erasure/erase.js';
import { beginErasure, isAnyWorkerBehind, purgeErased, readErasures } from '../../../store/erasure/erasures.js';
import { findCandidates, findRows } from '../../../store/erasure/find.js';
import { findDead, findSuppressions } from '../../../store/erasure/lists.js';
import { findWaiting } from '../../../store/erasure/pending.js';
import type { People } from '../../../store/erasure/people.js';
import { DigestSet } from '../../../store/people/digest-set.js';
import { personAt } from '../../../store/people/row-digests.js';
import { type Scope, scopesOfProject } from '../../../store/scope.js';
import type { Context } from '../../context.js';
import { checkNames, readNames } from '../opt-out-names.js';
import { findPeople } from './devices.js';
import { dropUnlaunched } from './unlaunched.js';

type Held = Omit<Erasure, 'devices' | 'unknown'>;

const lookAgainMs = 200;
/** Far longer than a request stays unanswered, or a silent worker keeps its lease. */
const maxWaitMs = 2 * 60_000;

const countSlots = (all: readonly { slots: number[] }[]) => all.reduce((sum, { slots }) => sum + slots.length, 0);

async function countHeld(scopes: readonly Scope[], people: People): Promise<Held> {
  const held: Omit<Held, 'otherUsers'> = {
    campaigns: 0,
    savedAudiences: [],
    singleSends: 0,
    pending: 0,
    deadTokens: 0,
    optOuts: 0,
  };
  const users = new DigestSet();
  for (const userId of people.userIds) users.add(comparable(userId));
  const namedUsers = users.size;
  for (const scope of scopes) {
    const { sql } = scope.db;
    const candidates = await findCandidates(scope, people);
    const { blocks, singles } = await findRows(scope, people, candidates, (digests, slot) =>
      users.addAt(digests, personAt(slot)),
    );
    for (const ids of slices([...new Set(blocks.flatMap(({ audience }) => audience ?? []))])) {
      held.campaigns += (await sql.selectFrom('campaigns').select('id').where('audience', 'in', ids).execute()).length;
      const audiences = await sql.selectFrom('audiences').select('name').where('id', 'in', ids).execute();
      held.savedAudiences.push(...audiences.flatMap(({ name }) => name ?? []));
    }
    held.singleSends += countSlots(singles);
    held.pending += countSlots(await findWaiting(scope, blocks));
    held.deadTokens += (await findDead(scope, people)).length;
    held.optOuts += (await findSuppressions(scope, people)).length;
  }
  return { ...held, savedAudiences: [...new Set(held.savedAudiences)].sort(), otherUsers: users.size - namedUsers };
}

export function erasureOperations(context: Context) {
  const { scope, project, clock } = context;

  /** A rehearsal against an emulator has the same people, so every destination of the project is searched. */
  async function plan(given: string[]) {
    const who = readNames(given);
    if (who.length === 0) throw invalid('who: name at least one target or user id', { option: 'who' });
    await checkNames(scope, who);
    const scopes = await scopesOfProject(scope.db, project);
    const { people, ...found } = await findPeople(scopes, who);
    const erasure: Erasure = { ...found, ...(await countHeld(scopes, people)) };
    return { who, scopes, people, erasure };
  }

  /** Any that was cut short earlier is completed too, since its people may no longer be found by the same names. */
  async function complete(one: Scope): Promise<void> {
    const erasures = (await readErasures(one)).underWay.map(({ id }) => id);
    for (const untilMs = clock.monotonic() + maxWaitMs; await isAnyWorkerBehind(one, erasures); ) {
      if (clock.monotonic() > untilMs)
        throw new PushpaceError('store-failed', 'A worker has not yet let go of the rows to erase. Try again');
      await new Promise<void>((woken) => clock.after(lookAgainMs, woken));
    }
    await completeErasures(one, erasures);
  }

  async function erase(given: string[]): Promise<Erasure> {
    const { who, scopes, people, erasure } = await plan(given);
    const { savedAudiences, ...counts } = erasure;
    const subject = who.length === 1 ? personalSubject(scope, who.join()) : project;
    for (const one of scopes) {
      await dropUnlaunched(one, people);
      await beginErasure(one, people, async (trx) => {
        if (one.id !== scope.id) return;
        await context.audit(trx, { action: 'erase', subject, details: { given: who.length, ...counts } });
      });
    }
    context.engine?.wake();
    for (const one of scopes) await complete(one);
    await purgeErased(scopes);
    return erasure;
  }

  return {
    planErasure: async (who: string[]): Promise<Erasure> => (await plan(who)).erasure,
    erase: (who: string[]): Promise<Erasure> => holdingProcess(erase(who)),
  };
}
