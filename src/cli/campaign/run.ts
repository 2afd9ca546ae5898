// Sees a campaign through: send it or watch it, stop it on a signal, write its results and sum it up.
import type { Command } from 'commander';
import type { CampaignStatus, RecipientResult } from '../../contract/campaigns.js';
import type { Launched } from '../../contract/drafts.js';
import { invalid } from '../../contract/errors.js';
import type { Settings } from '../../contract/settings.js';
import { hasEnded, unfinishedStates } from '../../contract/states.js';
import { collectLessOften } from '../heap.js';
import { isNotFound, type ServiceClient } from '../open-client.js';
import { openSink, type Sink, writeRecords } from '../output-files.js';
import { commandLine } from '../settings.js';
import { exitOnSignal, forgetNextSignal, nextSignal } from '../signals.js';
import { errorJson, exitCodes, print, printJson, say, wantsJson } from '../terminal/output.js';
import { errorInFlags } from '../terminal/vocabulary.js';
import { briefOf, counted, type Reasons, statusLines } from '../terminal/words.js';
import { showProgress } from './progress.js';

export interface RunFlags {
  results?: string;
  detach?: boolean;
  follow?: boolean;
}

export interface Run extends Pick<RunFlags, 'detach' | 'follow'> {
  results?: Sink;
  /** The command line that does `verb` to this campaign. */
  commandFor(verb: string, id: string): string;
}

export function addRunOptions(command: Command): Command {
  return command
    .option('--results <file>', 'write one record per recipient: .ndjson or .csv')
    .option('--detach', "hand over to the store's workers, and return")
    .option('--follow', "hand over to the store's workers, and watch");
}

/** Work that is handed over is sent with the workers' quota and ramp, whatever this command was given. */
export async function sayIfOverruled(client: ServiceClient, { quotaPerMinute, ramp }: Settings): Promise<void> {
  if (quotaPerMinute === undefined && ramp === undefined) return;
  const fleet = await client.overview();
  const whose = fleet.workers.length > 0 ? 'they have' : 'none is running, so the forecast assumes';
  const tell = (flag: string, value: string) =>
    say(`${flag} has no effect on work that is handed over. Give it to the workers: ${whose} ${value}.`);
  if (ramp !== undefined && ramp !== fleet.rampMs) tell('--ramp', `${fleet.rampMs / 1000}s`);
  if (quotaPerMinute !== undefined && quotaPerMinute !== fleet.quotaPerMinute)
    tell('--quota', String(fleet.quotaPerMinute));
}

export async function runOf(command: Command, inputs: () => Promise<string[]>): Promise<Run> {
  const { results, detach, follow } = command.opts<RunFlags>();
  if (detach && follow) throw invalid('Give --detach or --follow, not both');
  if (detach && results)
    throw invalid('With --detach there are no results yet. Get them later with `pushpace results`');
  if (results === '-') throw invalid('--results needs a file. `pushpace results` prints them');
  return {
    detach,
    follow,
    results: results === undefined ? undefined : await openSink(results, undefined, await inputs()),
    commandFor(verb, id) {
      const more = verb === 'resume' && results ? ['--results', results] : [];
      return commandLine(command, verb, id, ...more);
    },
  };
}

const troubled = ['failed', 'expired', 'unknown'] as const;
const maxReasons = 100;

/** The audience itself gave nobody. A recipient who is skipped when their turn comes was spared on purpose. */
const hadNobody = ({ recipients }: CampaignStatus) => recipients === 0;

function exitCodeOf(status: CampaignStatus): number {
  if (!hasEnded(status)) return exitCodes.resumable;
  const wanting = status.state === 'cancelled' || hadNobody(status) || troubled.some((name) => status[name] > 0);
  return wanting ? exitCodes.incomplete : exitCodes.finished;
}

function tally(reasons: Reasons, page: RecipientResult[]): void {
  for (const { outcome, reason, detail } of page) {
    const known = reasons.get(outcome);
    if (!known || reason === undefined) continue;
    const entry = known.get(reason);
    if (entry) entry.count++;
    else if (known.size < maxReasons) known.set(reason, { count: 1, detail });
  }
}

/** Reads the results once, and only if a file, or an outcome that needs its reasons, calls for it. */
async function goThroughResults(
  client: ServiceClient,
  status: CampaignStatus,
  sink: Sink | undefined,
): Promise<Reasons> {
  // In a campaign that nobody cancelled, a cancelled row was superseded or erased.
  const explained = status.state === 'cancelled' ? [...troubled] : [...troubled, 'cancelled' as const];
  const reasons: Reasons = new Map(explained.map((outcome) => [outcome, new Map()]));
  if (sink) {
    async function* tallied() {
      for await (const page of client.results(status.id)) {
        tally(reasons, page);
        yield page;
      }
    }
    const records = await writeRecords(sink, tallied(), (await import('../../client/export.js')).exportResults);
    say(`Wrote ${counted(records, 'result')} to ${sink.path}.`);
  } else if (hasEnded(status) && explained.some((name) => status[name] > 0)) {
    for await (const page of client.results(status.id, { outcomes: explained })) tally(reasons, page);
  }
  return reasons;
}

/** The unfinished corrections of this campaign or, if it is itself one, the others of the campaign that it corrects. */
async function correctionsBeside(client: ServiceClient, { id, corrects }: CampaignStatus): Promise<CampaignStatus[]> {
  const unfinished = await client.campaigns({ states: unfinishedStates, limit: 10_000 });
  return unfinished.filter((other) => other.corrects === (corrects ?? id) && other.id !== id);
}

/** A process that sends a campaign takes on those corrections too, and may be the only one to. */
async function waitWithCorrections(client: ServiceClient, status: CampaignStatus): Promise<void> {
  await client.wait(status.id);
  for (const { id, state } of await correctionsBeside(client, status)) if (state === 'running') await client.wait(id);
}

/** Returns when the campaign has stopped, for whatever cause, or when a signal has stopped this process's part in it. */
async function attend(
  client: ServiceClient,
  status: CampaignStatus,
  run: Run,
  signal: Promise<'signal'>,
): Promise<void> {
  const stopListening = client.listen?.((event) => event.type === 'setting-changed' && say(event.message));
  collectLessOften();
  if (!run.follow) await client.start?.({ only: status.id });
  const hideProgress = showProgress(client, status);
  try {
    const ended = await Promise.race([waitWithCorrections(client, status), signal]);
    hideProgress();
    if (ended !== 'signal' || run.follow) return;
    say('Pausing: waiting for the requests in flight. Ctrl-C again exits at once.');
    await Promise.all([client.pause(status.id, { interrupted: true }), client.stop?.()]);
  } finally {
    hideProgress();
    stopListening?.();
    forgetNextSignal();
    await client.stop?.();
  }
}

function nextSteps({ id, state }: CampaignStatus, run: Run, failed: boolean): string[] {
  if (state === 'running' && !failed)
    return [`It goes on without this command. See it with: ${run.commandFor('status', id)}`];
  if (state === 'awaiting-approval')
    return [`It waits for a second person, who approves it with: ${run.commandFor('approve', id)}`];
  const resume = `Resume it with: ${run.commandFor('resume', id)}`;
  return state === 'halted' && !failed ? [resume, 'Add --force to carry on through these refusals.'] : [resume];
}

/** `begin` sets the campaign running. A signal that comes meanwhile is kept, and pauses it. */
export async function runCampaign(
  client: ServiceClient,
  run: Run,
  begin: () => Promise<Pick<Launched, 'status' | 'difference'>>,
): Promise<void> {
  const signal = nextSignal();
  const { difference, ...begun } = await begin();
  let { status } = begun;
  const brief = () => ({ ...briefOf(status), difference });
  if (run.detach && status.state === 'awaiting-approval')
    return print(briefOf(status), ...nextSteps(status, run, false));
  if (run.detach && status.state === 'running') {
    if ((await client.overview()).workers.length === 0)
      say('Warning: no worker is running. Start `pushpace worker` or `pushpace serve` on this store.');
    return print(brief(), `Handed over ${status.id}. See it with: ${run.commandFor('status', status.id)}`);
  }
  exitOnSignal(() => {
    say(`Stopped at once. Carry on with: ${run.commandFor('resume', status.id)}`);
    printJson({
      ...brief(),
      error: { code: 'interrupted', message: 'Interrupted: the counts may be out of date' },
    });
  });

  let failure: unknown;
  const note = (error: unknown): undefined => {
    failure ??= error;
  };
  if (status.state === 'running') await attend(client, status, run, signal).catch(note);
  forgetNextSignal();
  status = (await client.status(status.id).catch(note)) ?? status;
  const reasons = await goThroughResults(client, status, run.results).catch((error: unknown) => {
    // Rows past their retention only cost the summary its reasons.
    if (run.results || !isNotFound(error)) note(error);
    return undefined;
  });
  const corrections = hasEnded(status) ? ((await correctionsBeside(client, status).catch(note)) ?? []) : [];
  // This process can no longer send, whatever the store says.
  if (failure && status.state === 'running' && client.start) status = { ...status, state: 'halted' };

  const lines = statusLines(status, reasons);
  if (wantsJson) say(...lines);
  print({ ...brief(), error: failure ? errorJson(failure) : undefined }, ...lines);
  if (failure) say(`pushpace: ${errorInFlags(failure)}`);
  if (hadNobody(status)) say('There was no one to send to.');
  if (!hasEnded(status) || (failure && !isNotFound(failure))) say(...nextSteps(status, run, failure !== undefined));
  for (const { id, state, pending } of corrections)
    say(
      `${id} is ${state}, with ${counted(pending, 'recipient')} pending. Send it with: ${run.commandFor(state === 'awaiting-approval' ? 'approve' : 'resume', id)}`,
    );
  process.exitCode = failure ? exitCodes.resumable : exitCodeOf(status);
}
