import type { Command } from 'commander';
import { expectFiles } from '../../client/local.js';
import type { Prepared } from '../../contract/drafts.js';
import { invalid } from '../../contract/errors.js';
import { addRequestOptions, inputFiles, type RequestFlags, requestOf } from '../campaign/request.js';
import { addRunOptions, type RunFlags, runCampaign, runOf, sayIfOverruled } from '../campaign/run.js';
import { type Opener, type ServiceClient, toHandOver, toSend, withClient } from '../open-client.js';
import { settingFiles } from '../output-files.js';
import { addSettingsAndServer } from '../settings.js';
import { exitOnSignal } from '../signals.js';
import { say } from '../terminal/output.js';
import { counted, factLines, placeWords, planFacts, remarkLines, zoneLines } from '../terminal/words.js';

type Flags = RequestFlags & RunFlags & { yes?: boolean };

export const maxUnasked = 1000;
const slowReadMs = 2000;

export function register(program: Command): void {
  const command = program.command('send').description('send a message to an audience');
  addRunOptions(addRequestOptions(command)).option('-y, --yes', 'do not ask before more than 1,000 recipients');
  addSettingsAndServer(command).action(send);
}

async function send(path: string | undefined, flags: Flags, command: Command): Promise<void> {
  exitOnSignal();
  const request = await requestOf(path, flags);
  const open: Opener = async (loaded) => {
    const { settings } = loaded;
    if (request.to && 'files' in request.to) await expectFiles(request.to.files, settings);
    if (flags.detach || flags.follow) return toHandOver(loaded);
    // Starting a thread takes longer than sending one message.
    return toSend({ settings: request.to ? settings : { ...settings, threads: 0 } });
  };
  await withClient(command, open, async (client, loaded) => {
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
      const { status, resumed, difference } = await client.launch(prepared.draft);
      if (status.state === 'running') say(`${resumed ? 'Resuming' : 'Started'} ${status.id}.`);
      return { status, difference };
    });
  });
}

/** Shows what will happen, and throws unless it may. */
async function agree(client: ServiceClient, { plan }: Prepared, { yes }: Flags): Promise<void> {
  if (plan.repeat) say(plan.repeat.words);
  else say(...factLines(planFacts(plan)), ...(await zoneLines(plan)), ...remarkLines(plan));
  const recipients = plan.toSend;
  if (yes || recipients <= maxUnasked || !process.stderr.isTTY) return;
  const { confirm } = await import('../terminal/confirm.js');
  const question = `${plan.dryRun ? 'Check' : 'Send to'} ${counted(recipients, 'recipient')} of ${placeWords(client)}?`;
  if (!(await confirm(question))) throw invalid('Not confirmed. Nothing was sent');
}
