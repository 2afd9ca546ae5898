import type { Command } from 'commander';
import { invalid } from '../../contract/errors.js';
import { destinationOf, settingTable } from '../../contract/settings.js';
import { hasEnded } from '../../contract/states.js';
import { addRunOptions, type RunFlags, runCampaign, runOf, sayIfOverruled } from '../campaign/run.js';
import { chooseCampaign, isNotFound, type ServiceClient, toLook, toSend, withClient } from '../open-client.js';
import { settingFiles } from '../output-files.js';
import { addSettingsAndServer, type Loaded } from '../settings.js';
import { quoted, say } from '../terminal/output.js';
import { counted } from '../terminal/words.js';
import { rateOf } from './rate.js';

type Flags = RunFlags & { force?: boolean; rate?: string };

export function register(program: Command): void {
  const command = program
    .command('resume')
    .description('carry on with a paused, halted or interrupted campaign')
    .argument('[id]', 'a campaign (default: the only unfinished one)')
    .option('--force', 'go on through the refusals that halted it, and record each')
    .option('--rate <n>', 'a new most requests a second, or off');
  addSettingsAndServer(addRunOptions(command)).action(resume);
}

async function locate(id: string | undefined, loaded: Loaded) {
  const among = (sameDestination: boolean) =>
    toLook(id, { sameDestination, quiet: true })({ ...loaded, given: () => false });
  // With no id it is the campaign that `pause` would take. A rehearsal may share its id with the real thing.
  const client = await (id === undefined
    ? toLook()(loaded)
    : among(true).catch((error: unknown) => (isNotFound(error) ? among(false) : Promise.reject(error))));
  try {
    return { project: client.project, destination: client.destination, status: await chooseCampaign(client, id) };
  } finally {
    await client.close();
  }
}

function flagsFor(destination: string): string {
  const usual = settingTable.endpoint.fallback;
  if (destination === new URL(usual).host) return `--endpoint ${usual} (the default)`;
  if (/^(127\.[\d.]+|localhost|\[::1\]):\d+$/.test(destination))
    return `--endpoint http://${destination} (or https://)`;
  if (/[.:]/.test(destination)) return `--endpoint ${quoted(`https://${destination}`)}`;
  return `--destination ${quoted(destination)} and its --endpoint`;
}

/** Opens the campaign's own project, and only if the settings lead to where it was going. */
export async function toCarryOn(
  id: string | undefined,
  loaded: Loaded,
  { evenIfEnded = false } = {},
): Promise<ServiceClient> {
  const { settings, sources, given } = loaded;
  const { project, destination, status } = await locate(id, loaded);
  if (hasEnded(status) && !evenIfEnded) return toLook(status.id)(loaded);
  // A destination's name says nothing of its address, and the default address is the real FCM.
  if (destination !== destinationOf(settings) || (sources.flags.destination && !given('endpoint')))
    throw invalid(
      `The campaign ${status.id} was going to ${destination}, and these settings may send it elsewhere. Give ${flagsFor(destination)}, and the --credentials and --quota that it was started with`,
    );
  return toSend({ settings: { ...settings, projectId: project } });
}

function resume(id: string | undefined, flags: Flags, command: Command): Promise<void> {
  const rate = flags.rate === undefined ? undefined : rateOf(flags.rate);
  const open = flags.detach || flags.follow ? toLook(id) : (loaded: Loaded) => toCarryOn(id, loaded);
  return withClient(command, open, async (client, loaded) => {
    const run = await runOf(command, async () => settingFiles(command, loaded));
    if (run.detach || run.follow) await sayIfOverruled(client, loaded.settings);
    const campaign = await chooseCampaign(client, id);
    if (rate !== undefined) await client.setRate(campaign.id, rate);
    await runCampaign(client, run, async () => {
      const status = await client.resume(campaign.id, { force: flags.force === true });
      say(
        status.state === 'running'
          ? `Resuming ${status.id}, with ${counted(status.pending, 'recipient')} pending.`
          : `The campaign ${status.id} has already ended, so nothing more is sent.`,
      );
      return { status };
    });
  });
}
