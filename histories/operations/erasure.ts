// Erasing some people, and then asking for them.
import type { Names } from '../judge/orders.js';
import { drawNaming, namesOf, type Range } from '../people.js';
import { operation } from './operation.js';
import { lookup } from './questions.js';

export const erase = operation<{ by: number; who: Range; namedBy: Names['by'] }>({
  name: 'erase',
  kind: 'action',
  exercises: ['erase', 'erase cancels a pending message'],
  draw(sketch) {
    const { dice, setup } = sketch;
    const who = { first: dice.pick([0, 0, 3]), count: dice.between(sketch.target ? 5 : 1, 20) };
    const namedBy = drawNaming(dice, setup);
    if (dice.chance(0.5)) sketch.plan(sketch.faultMs(), lookup, { by: sketch.process(), person: who.first, namedBy });
    return { by: sketch.process(), who, namedBy };
  },
  async run(stage, { by, who, namedBy }) {
    const names = namesOf(who, namedBy, stage.setup);
    const observer = await stage.observer();
    await stage.rows.noteNewCampaigns(observer);
    const process = stage.worker(by);
    if (!process || names.names.length === 0) return;
    const { call, ended } = process.call((product) => product.erase(names.names));
    stage.evidence.erasures.push({ ...names, call });
    void ended.then(({ answer }) => {
      if (answer) stage.exercised.push('erase');
      if (answer?.pending) stage.exercised.push('erase cancels a pending message');
    });
    // A campaign that starts meanwhile may send to them before its worker has heard, even if this call is cut short.
    // Its rows are then read while that request is in flight, which is before they can be blanked.
    const { renewMs, leaseMs } = stage.evidence.terms;
    while (stage.now() < call.toMs + leaseMs) {
      await Promise.race([stage.wait(renewMs), stage.fcm.nextRequest()]);
      while (stage.skipping) await stage.skipping;
      await stage.rows.noteNewCampaigns(observer);
    }
  },
});
