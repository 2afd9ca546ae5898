// Newer messages for the devices of an earlier campaign. It only adds other operations' steps.
import { type CampaignArgs, campaign } from './campaigns.js';
import { fcmFault } from './fcm.js';
import { operation, type Sketch } from './operation.js';
import { singles } from './singles.js';

/** Without this, it would nearly always have finished before the next step. */
function holdBack(sketch: Sketch, earlier: CampaignArgs): void {
  if (sketch.target || earlier.spreadMs) return;
  earlier.rate ??= Math.max(1, Math.round(('count' in earlier.to ? earlier.to.count : 20) / 6));
  if (sketch.dice.chance(0.5))
    sketch.plan(-1500, fcmFault, {
      answer: sketch.dice.pick(['unavailable', 'internal']),
      on: { message: earlier.message },
      forMs: 1500,
    });
}

export const newerMessage = operation({
  name: 'newer message',
  kind: 'action',
  exercises: [],
  draw(sketch) {
    const { dice } = sketch;
    const earlier = sketch.someEarlier(campaign);
    if (!earlier) return undefined;
    const tagged = earlier.tagged ?? (!earlier.replaceKey && !sketch.stresses('replace key') && dice.chance(0.35));
    const shared = tagged ? { tagged, displayed: true } : { replaceKey: 'score' };
    Object.assign(earlier, shared);
    holdBack(sketch, earlier);
    const whole = 'count' in earlier.to ? earlier.to : { first: 0, count: 12 };
    for (let afterMs = 0, left = dice.between(1, 2); left > 0; left--, afterMs += sketch.gapMs()) {
      const to = { first: whole.first + dice.pick([0, 0, 2]), count: dice.between(1, Math.min(40, whole.count)) };
      const newer = { by: sketch.process(), message: sketch.newName('newer'), to };
      if (!tagged && dice.chance(0.3))
        sketch.plan(afterMs, singles, {
          ...newer,
          to: { ...to, count: Math.min(to.count, 12) },
          priority: 'normal',
          replaceKey: 'score',
        });
      else sketch.plan(afterMs, campaign, { ...newer, displayed: earlier.displayed, ...shared });
    }
    return undefined;
  },
  run() {},
});
