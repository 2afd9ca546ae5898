// Named keys, and what a server lets each do.
import { scopesByRoute } from '../judge/access.js';
import type { KeyUse } from '../judge/evidence.js';
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { operation } from './operation.js';

export const changeKey = operation<{ by: number; action: 'addKey' | 'revokeKey'; name: string }>({
  name: 'change key',
  kind: 'action',
  exercises: ['key added', 'key revoked', 'key tried on a server'],
  draw(sketch) {
    const name = sketch.dice.pick(['app', 'on-call']);
    if (sketch.dice.chance(0.6))
      sketch.plan(sketch.gapMs(), changeKey, { by: sketch.process(), action: 'revokeKey', name });
    return { by: sketch.process(), action: 'addKey', name };
  },
  async run(stage, { by, action, name }) {
    const process = stage.worker(by);
    if (!process) return;
    const { call, ended } = process.call<unknown>((product) => product[action](name));
    stage.evidence.otherChanges.push({ action, subject: name, call });
    if ((await ended).answer) stage.exercised.push(action === 'addKey' ? 'key added' : 'key revoked');
  },
});

/** Every server follows a change to a key within this long. */
const followMs = 2000;

/** Makes a key, tries it on each route, and tries it again once it is revoked or has expired. */
export async function tryKey(stage: Stage, process: Process): Promise<void> {
  const { dice, evidence, balancer } = stage;
  const scope = dice.pick(['campaigns', 'campaigns', 'read', 'read', 'send', 'metrics']);
  const end = dice.pick(['revoked', 'expired']);
  const expires = end === 'expired' ? (`${2 * followMs}ms` as const) : undefined;
  const added = process.call((product) => product.addKey('guest', { scope, expires }));
  evidence.otherChanges.push({ action: 'addKey', subject: 'guest', call: added.call });
  const { answer: key, fromMs } = await added.ended;
  if (!key) return;
  const use = async (standing: KeyUse['standing'], routes: string[]) => {
    await stage.wait(followMs);
    const replies = routes.map(async (route) => {
      const isGood = stage.now() < fromMs + 2 * followMs || end === 'revoked';
      const status = await balancer.statusOf(route, key);
      if (standing !== 'good' || isGood) evidence.keyUses.push({ scope, standing, route, status });
    });
    await Promise.all(replies);
  };
  const routes = Object.keys(scopesByRoute);
  await use('good', routes);
  if (end === 'revoked') {
    const { call, ended } = process.call((product) => product.revokeKey('guest'));
    evidence.otherChanges.push({ action: 'revokeKey', subject: 'guest', call });
    await ended;
  }
  await use(end, [dice.pick(routes), dice.pick(routes)]);
  stage.exercised.push('key tried on a server');
}
