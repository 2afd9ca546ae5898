import { playCalm } from './calm/play.js';
import { makeDeterministic } from './determinism.js';
import { removeFiles } from './files/disk.js';
import type { History } from './history.js';
import { judge } from './judge/index.js';
import { approveWaiting } from './operations/approvals.js';
import { setControls } from './operations/controls.js';
import { operations, sceneOperations } from './operations/index.js';
import { tryKey } from './operations/keys.js';
import { makeMistakes } from './operations/mistakes.js';
import { askAgain } from './operations/questions.js';
import { commandRollout } from './operations/rollouts.js';
import { rerunHeld, steer } from './operations/steering.js';
import { repeatLater } from './operations/time.js';
import { webhookLeaseMs } from './product.js';
import { comeToRest, read, skipTime } from './rest.js';
import { Stage } from './stage.js';
import { type Backend, spareBackend } from './store/backend.js';

const maxHistoryMs = 400 * 86_400_000;

/** Plays a history and judges it. What it broke, if anything, is the stage's `violation`. */
export async function play(history: History, backend: Backend): Promise<Stage> {
  await spareBackend();
  await backend.reset();
  const stage = new Stage(history.setup, backend);
  const restore = makeDeterministic(history.setup.seed, stage.clock);
  const escaped = (error: unknown) =>
    stage.fail('Nothing is thrown at the application', error instanceof Error ? String(error.stack) : String(error));
  process.on('unhandledRejection', escaped);
  try {
    await stage.clock.run((history.setup.calm ? playCalm : perform)(stage, history), maxHistoryMs);
  } catch (error) {
    escaped(error);
  } finally {
    process.off('unhandledRejection', escaped);
    restore();
    removeFiles();
  }
  if (!history.setup.calm) stage.violation ??= judge(stage.evidence);
  return stage;
}

async function perform(stage: Stage, { setup, steps }: History): Promise<void> {
  const observer = await stage.observer();
  if (setup.webhooks) {
    await observer.subscribe();
    stage.evidence.webhookEvents = [];
  }
  await stage.startWorkers();

  let playedMs = 0;
  for (const { atMs, do: name, ...args } of steps) {
    const operation = [...operations, ...sceneOperations].find((candidate) => candidate.name === name);
    if (!operation) throw new Error(`There is no operation "${name}"`);
    await stage.wait(atMs - playedMs);
    playedMs = atMs;
    stage.note(`> ${name}`);
    const running = operation.run(stage, args);
    if (operation.blocking) await running;
  }
  await stage.wait(setup.calmAfterMs);
  await stopFaults(stage);
  await endAllWork(stage);
  if (setup.later) {
    await repeatLater(stage, steps, setup.later);
    await endAllWork(stage);
  }
  await conclude(stage);
}

/** Also lifts what holds the whole fleet. */
async function stopFaults(stage: Stage): Promise<void> {
  const { evidence, setup } = stage;
  while (stage.lagging) await stage.wait(100);
  stage.note('the faults stop');
  stage.stopFaults();
  while (!stage.worker(0)) {
    await stage.wait(100);
    if (!stage.processes.some(({ alive, isWorker }) => alive && isWorker)) await stage.startWorker();
  }
  if (evidence.controls.some(({ change }) => change.paused))
    await setControls(stage, stage.worker(0), { paused: false }, 'resume all');
  if (evidence.rollouts.some(({ use }) => use === 'grow')) await commandRollout(stage, stage.worker(0), 'abort');
  // A process finds out at its next renewal that the store has forgotten something, and then puts it back.
  if (evidence.forgotten.length > 0) await stage.wait(3 * evidence.terms.renewMs);
  await stage.wait(setup.patienceMs);
}

/** Does what an operator must for that. */
async function endAllWork(stage: Stage): Promise<void> {
  if (stage.setup.approveAbove !== undefined) {
    await makeMistakes(stage, await comeToRest(stage));
    await approveWaiting(stage, stage.worker(0));
  }
  const campaigns = await comeToRest(stage);
  await makeMistakes(stage, campaigns);
  const held = campaigns.filter(({ state }) => state === 'paused' || state === 'halted');
  await rerunHeld(stage, held);
  for (const { id } of held) await steer(stage, stage.worker(0), id, { action: 'resume', force: true });
  const latest = held.length > 0 ? await comeToRest(stage) : campaigns;
  // A rerun can be a new campaign, and the approval of an amendment can start its correction.
  const isNew = (id: string) => !stage.evidence.approvals.some(({ campaign }) => campaign === id);
  if (latest.some(({ id, state }) => state === 'awaiting-approval' && isNew(id))) {
    await approveWaiting(stage, stage.worker(0));
    await comeToRest(stage);
  }

  // Callers hear of the last results at their next poll or renewal, and then close.
  const someoneWaits = () => stage.openCalls.size > 0 || stage.processes.some((process) => process.awaitsSingles);
  const hadOpenCalls = stage.openCalls.size > 0;
  for (let seconds = 0; someoneWaits() && seconds < 60; seconds++) await stage.wait(1000);
  // An amendment that waited for a dead worker's lease starts its correction only now.
  if (hadOpenCalls) await comeToRest(stage);
  for (const { process, fromMs } of stage.openCalls)
    stage.fail('Every call is answered', `process ${process} has not answered the call made at @${fromMs}`);
}

/** Asks the last questions, and reads the store. */
async function conclude(stage: Stage): Promise<void> {
  const { setup } = stage;
  await askAgain(stage);
  const server = setup.through === 'servers' && stage.worker(0);
  if (server) await tryKey(stage, server);

  // A server that crashed may have left a batch of events that nobody else is given yet.
  if (setup.webhooks) await skipTime(stage, webhookLeaseMs);
  await read(stage);
}
