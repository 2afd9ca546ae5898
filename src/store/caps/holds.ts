// A commit's part in keeping to caps. A row takes a hold on its person's allowance in the commit that records its intent,
// and the hold ends in the commit that records what became of it. So after any crash, a row has a hold or a use if and
// only if it may have gone out.
import type { FrequencyCap } from '../../contract/caps.js';
import { type Message, type Ruling, ruleOn } from '../../policy/frequency-caps.js';
import type { Sql } from '../database.js';
import { mark } from '../queue/marks.js';
import type { Scope } from '../scope.js';
import { addUses, insertUses, lockUses, type PersonsUse, readUses } from './uses.js';

/** A row asks for a hold. */
export interface Ask extends Message {
  person: number;
  /** Where its intent is, to be taken back if it is refused. Absent if it may have been sent before. */
  intent?: { chunk: number; index: number };
  /** It is out already, so it is too late to refuse. */
  isOut: boolean;
}

interface Hold extends PersonsUse {
  id: number;
}

interface Answer {
  ruling: Ruling;
  /** The id of its hold, if it is allowed. */
  hold: number;
}

export interface CapChanges {
  caps: readonly FrequencyCap[];
  asks: Ask[];
  /** By when, from now, the rows that are allowed will have been answered or given up. */
  holdMs: number;
  endedHolds: number[];
  uses: PersonsUse[];
  /**
   * In step with `asks`. Each try of the commit that gets this far writes them here. A try after the one that landed
   * never does, so they outlive an answer that was lost.
   */
  answers: Answer[];
}

/** Returns the checkpoints without the intents of the rows that it refused. */
export async function commitCapChanges<Checkpoint extends { id: number; marks: string }>(
  trx: Sql,
  scope: Scope,
  changes: CapChanges,
  checkpoints: readonly Checkpoint[],
): Promise<Checkpoint[]> {
  const { asks, uses, endedHolds } = changes;
  const totals = await lockUses(trx, scope, { uses: uses.length, holds: asks.length });
  if (endedHolds.length > 0) {
    const hasEnded = scope.db.dialect.isAmong('id', endedHolds);
    await trx.deleteFrom('cap_holds').where('scope', '=', scope.id).where(hasEnded).execute();
  }
  await addUses(trx, scope, uses, totals.uses);
  changes.answers = await answer(trx, scope, changes, totals.holds - asks.length);

  const marksByChunk = new Map(checkpoints.map(({ id, marks }) => [id, Buffer.from(marks, 'latin1')]));
  asks.forEach(({ intent }, place) => {
    if (intent && changes.answers[place]?.ruling !== 'allowed')
      marksByChunk.get(intent.chunk)?.writeUInt8(mark.waiting, intent.index);
  });
  return checkpoints.map((one) => ({ ...one, marks: (marksByChunk.get(one.id) as Buffer).toString('latin1') }));
}

async function answer(trx: Sql, scope: Scope, { caps, asks, holdMs }: CapChanges, firstId: number): Promise<Answer[]> {
  const people = asks.map(({ person }) => person);
  const usesByPerson = await readUses(trx, scope, people);
  const nowMs = scope.db.now();
  const holds: Hold[] = [];
  const answers = asks.map((ask, place): Answer => {
    const { person, campaign, single, category } = ask;
    const uses = usesByPerson.get(person) ?? [];
    const ruling = ask.isOut ? 'allowed' : ruleOn(ask, uses, caps, nowMs);
    if (ruling === 'allowed') {
      const held: Hold = {
        id: firstId + place,
        person,
        campaign,
        single,
        category,
        kind: 'held',
        atMs: nowMs + holdMs,
      };
      uses.push(held);
      holds.push(held);
    }
    return { ruling, hold: firstId + place };
  });
  await insertUses(trx, scope, 'cap_holds', holds, { id: ({ id }) => id });
  return answers;
}
