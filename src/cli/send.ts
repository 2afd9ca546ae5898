import type { Command } from 'commander';
import type { ListDifference, Prepared } from '../contract/drafts.js';
import { invalid } from '../contract/errors.js';
import { settingFiles } from './files.js';
import { type Opener, type ServiceClient, toHandOver, toSend, withClient } from './open-client.js';
import { addSettingsAndServer } from './options.js';
import { say } from './output.js';
import { addRequestOptions, inputFiles, type RequestFlags, requestOf } from './request.js';
import { addRunOptions, type RunFlags, runCampaign, runOf, sayIfOverruled } from './run.js';
import { exitOnSignal } from './signals.js';
import { counted, factLines, placeWords, planFacts, remarkLines } from './words.js';

type Flags = RequestFlags & RunFlags & { yes?: boolean };

const maxUnasked = 1000;
const slowReadMs = 2000;

export function register(program: Command): void {
  const command = program.command('send').description('send a message to an audience');
  addRunOptions(addRequestOptions(command)).option('-y, --yes', 'do not ask before more than 1,000 recipients');
  addSettingsAndServer(command).action(send);
}

async function send(path: string | undefined, flags: Flags, command: Command): Promise<void> {
  exitOnSignal();
  const request = await requestOf(path, flags);
  // Starting a thread takes longer than sending one message.
  const toSendHere: Opener = ({ settings }) =>
    toSend({ settings: request.to ? settings : { ...settings, threads: 0 } });
  await withClient(command, flags.detach || flags.follow ? toHandOver : toSendHere, async (client, loaded) => {
    const inputs = async () => [...(await inputFiles(path, flags)), ...settingFiles(command, loaded)];
    const run = await runOf(command, inputs);
    if ((run.detach || run.follow) && client.start && loaded.settings.store === ':memory:')
      throw invalid('No worker can reach a store in memory, so there is nobody to hand over to');
    if (run.detach || run.follow) await sayIfOverruled(client, loaded.settings);
    // This process sends one campaign, so a time from its variables or its config is for that campaign alone.
    if (client.start && loaded.settings.keepResults) request.keepResults ??= `${loaded.settings.keepResults}ms`;
    const slow = setTimeout(() => say('Reading the audience. Nothing goes out until all of it is in.'), slowReadMs);
    const prepared = await client.prepare(request).finally(() => clearTimeout(slow));
    await agree(client, prepared, flags).catch(async (error: unknown) => {
      await client.discard(prepared.draft);
      throw error;
    });
    await runCampaign(client, run, async () => {
      const { status, resumed } = await client.launch(prepared.draft);
      if (status.state === 'running') say(`${resumed ? 'Resuming' : 'Started'} ${status.id}.`);
      return status;
    });
  });
}

function differenceLines({ added, removed }: ListDifference): string[] {
  if (added + removed === 0) return [];
  return [
    `The audience differs from that campaign's, whose list stands: ${counted(added, 'new or changed row')} will not be sent, and ${counted(removed, 'row')} that this audience lacks will stay in it.`,
  ];
}

/** Shows what will happen, and throws unless it may. */
async function agree(client: ServiceClient, { plan, earlier, difference }: Prepared, { yes }: Flags): Promise<void> {
  const differences = difference ? differenceLines(difference) : [];
  if (earlier?.state === 'finished' || earlier?.state === 'cancelled')
    return say(`The campaign ${earlier.id} has already ended, so nothing more is sent.`, ...differences);
  if (earlier?.state === 'paused' && !earlier.interrupted)
    return say(`This is the campaign ${earlier.id}, which someone has paused. It stays paused.`, ...differences);
  if (earlier) {
    const pending = counted(earlier.pending, 'recipient');
    say(`This is the unfinished campaign ${earlier.id}, with ${pending} pending.`, ...differences);
  } else say(...factLines(planFacts(plan)), ...remarkLines(plan));
  const recipients = earlier?.pending ?? plan.sendable;
  if (yes || recipients <= maxUnasked || !process.stderr.isTTY) return;
  const { confirm } = await import('./confirm.js');
  const question = `${plan.dryRun ? 'Check' : 'Send to'} ${counted(recipients, 'recipient')} of ${placeWords(client)}?`;
  if (!(await confirm(question))) throw invalid('Not confirmed. Nothing was sent');
}
