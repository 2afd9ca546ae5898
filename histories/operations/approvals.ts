// A second person approves the campaigns that wait. Only histories with `approveAbove` have any.
import type { Process } from '../process.js';
import type { Stage } from '../stage.js';
import { operation, type Sketch } from './operation.js';

/** Reads each waiting campaign's plan, takes this long to think, and approves that plan. */
export async function approveWaiting(stage: Stage, process: Process | undefined, thinksMs = 0): Promise<void> {
  const plans = (await process?.call((product) => product.approvalPlans()).ended)?.answer ?? [];
  stage.approvers++;
  if (plans.length > 0) await stage.wait(thinksMs);
  stage.approvers--;
  for (const { campaign, planId, version } of plans) {
    if (!process?.alive) return;
    const { call, ended } = process.call((product) => product.approve(campaign, planId, 'a second person'));
    stage.evidence.approvals.push({ campaign, version, call });
    if (!(await ended).answer) continue;
    stage.note(`"${campaign}" is approved${version ? ` with ${version}` : ''}`);
    stage.exercised.push(version ? 'approve an amendment' : 'approve');
  }
}

export const approve = operation<{ by: number; thinksMs: number }>({
  name: 'approve',
  kind: 'action',
  exercises: ['approve', 'approve an amendment'],
  draw: (sketch) =>
    sketch.setup.approveAbove === undefined ? undefined : { by: sketch.process(), thinksMs: sketch.gapMs() },
  run: (stage, { by, thinksMs }) => approveWaiting(stage, stage.worker(by), thinksMs),
});

/** Most launches and amendments are soon approved, so that the other steps meet campaigns that are sending. */
export function planApprovals(sketch: Sketch): void {
  if (sketch.setup.approveAbove === undefined) return;
  for (const { atMs } of sketch.steps.filter((step) => step.do === 'campaign' || step.do === 'amend')) {
    sketch.atMs = atMs + 200 + sketch.gapMs();
    if (sketch.dice.chance(0.8)) sketch.add(approve);
  }
}
