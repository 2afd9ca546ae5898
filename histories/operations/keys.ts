import { operation } from './operation.js';

export const changeKey = operation<{ by: number; action: 'addKey' | 'revokeKey'; name: string }>({
  name: 'change key',
  kind: 'action',
  exercises: ['key added', 'key revoked'],
  draw(sketch) {
    const name = sketch.dice.pick(['app', 'on-call']);
    if (sketch.dice.chance(0.6))
      sketch.plan(sketch.gapMs(), changeKey, { by: sketch.process(), action: 'revokeKey', name });
    return { by: sketch.process(), action: 'addKey', name };
  },
  async run(stage, { by, action, name }) {
    const process = stage.worker(by);
    if (!process) return;
    const { call, ended } = process.call((product) => product.changeKey(action, name));
    stage.evidence.otherChanges.push({ action, subject: name, call });
    if ((await ended).answer) stage.exercised.push(action === 'addKey' ? 'key added' : 'key revoked');
  },
});
