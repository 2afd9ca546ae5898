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
    // By then most campaigns have ended.
    sketch.atMs += 2000;
    if (sketch.dice.chance(0.7)) sketch.plan(sketch.gapMs(), rerun, { by: sketch.process(), message, audience });
    return { by: sketch.process(), message };
  },
  async run(stage, { by, message }) {
    const id = campaignOf(stage, message);
    // The judge needs the campaign's last state, so it is read first, and only from commits that will be kept.
    if (id === undefined || stage.lagging) return;
    const fromMs = stage.now();
    const observer = await stage.observer();
    const family = (await observer.campaigns()).filter((one) => one.id === id || one.corrects === id);
    const members = [];
    for (const status of family) {
      const results = status.pending === 0 && (await stage.rows.results(observer, status));
      if (!results) return;
      members.push({ status, results });
    }
    // A correction that started from now on would go with it, unseen.
    const isBeingAmended = stage.evidence.amendments.some(
      ({ campaign, call }) => campaign === id && call.toMs >= fromMs,
    );
    const process = stage.worker(by);
    if (family.length === 0 || isBeingAmended || !process || stage.lagging) return;
    const { call, ended } = process.call((product) => product.deleteCampaign(id));
    stage.evidence.deletions.push(...members.map((member) => ({ ...member, call })));
    if (!(await ended).answer) return;
    stage.note(`"${id}" is deleted`);
    stage.exercised.push('delete');
  },
});
