// Deleting a campaign that has ended, and running its job again afterwards.
import { campaign, campaignOf, rerun } from './campaigns.js';
import { operation } from './operation.js';

export const deleteCampaign = operation<{ by: number; message: string }>({
  name: 'delete',
  kind: 'action',
  exercises: ['delete'],
  draw(sketch) {
    const message = sketch.someEarlier(campaign)?.message;
    if (message === undefined) return undefined;
    const audience = sketch.dice.pick(['same', 'one more row'] as const);
    if (sketch.dice.chance(0.7)) sketch.plan(sketch.gapMs(), rerun, { by: sketch.process(), message, audience });
    return { by: sketch.process(), message };
  },
  async run(stage, { by, message }) {
    const id = campaignOf(stage, message);
    // The judge needs the campaign's last state, so it is read first, and only from commits that will be kept.
    if (id === undefined || stage.lagging) return;
    const observer = await stage.observer();
    const status = (await observer.campaigns()).find((one) => one.id === id && one.pending === 0);
    const results = status && (await observer.results(id));
    const process = stage.worker(by);
    if (!status || !results || !process || stage.lagging) return;
    const { call, ended } = process.call((product) => product.deleteCampaign(id));
    stage.evidence.deletions.push({ status, results, call });
    if (!(await ended).answer) return;
    stage.note(`"${id}" is deleted`);
    stage.exercised.push('delete');
  },
});
