// What happens around the product: FCM's answers change, and time passes.
import type { Trouble } from '../../model/state.js';
import { device } from '../../people.js';
import { skipTime } from '../../rest.js';
import { step } from '../step.js';
import { roundStartMs, roundsInLongWaits } from '../time.js';

export const fcmChanges = step<{ troubles: [device: number, Trouble][] }>({
  name: 'FCM changes',
  isQuestion: true,
  draw({ dice }) {
    const kinds: Trouble[] = dice.pick([
      [],
      ['dead', 'refused'],
      ['busy', 'busy', 'unclear'],
      ['busy', 'busy', 'busy', 'unclear', 'unclear', 'dead', 'refused'],
      ['busy', 'busy', 'busy', 'busy', 'unclear', 'dead'],
    ]);
    return { troubles: kinds.map((kind) => [dice.between(0, dice.pick([4, 8])), kind]) };
  },
  expect(model, { troubles }, setup) {
    model.troubles = new Map(troubles.map(([number, trouble]) => [device(number, setup).target, trouble]));
  },
  async call() {},
});

export const wait = step<{ rounds: number }>({
  name: 'wait',
  draw(drawing) {
    const isFirstDay = drawing.model.nowMs - drawing.model.terms.startMs < 86_400_000;
    const long = isFirstDay ? drawing.sometimes('long waits', drawing.dice.pick(roundsInLongWaits), 0.4) : undefined;
    if (long) drawing.followUps.push(drawing.dice.pick(['rerun', 'launch']));
    return { rounds: long ?? 1 };
  },
  expect(model, { rounds }) {
    model.nowMs = roundStartMs(model, rounds);
  },
  call: ({ stage, model }) => skipTime(stage, model.nowMs - stage.now()),
});
