// Opens the service that a command works on: the store's own, or a remote server's.

import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { withMaybeDone } from '../client/changes.js';
import { isFileStore } from '../client/config.js';
import { connectOnly, type LocalClient, openInThisThread } from '../client/local.js';
import { clientApiKey } from '../client/secrets.js';
import type { CampaignStatus } from '../contract/campaigns.js';
import { invalid, PushpaceError } from '../contract/errors.js';
import type { ServiceClient as AnyClient } from '../contract/index.js';
import { namesOf, type Settings, settingTable } from '../contract/settings.js';
import { unfinishedStates } from '../contract/states.js';
import { type Loaded, loadSettings } from './settings.js';
import { exitOnSignal } from './signals.js';
import { noteChange, say } from './terminal/output.js';

/** Only a service in this process can send from it. */
export type ServiceClient = AnyClient & Partial<Pick<LocalClient, 'start' | 'stop' | 'listen' | 'otherPlaces'>>;

export type Opener = (loaded: Loaded) => Promise<ServiceClient>;

/** The project and destination that sending with these settings would use. */
export function toSend({ settings }: { settings: Settings }): Promise<LocalClient> {
  return openInThisThread(settings);
}

const isAbsent = (store: string) => isFileStore(store) && !existsSync(store);
export const isNotFound = (error: unknown) => error instanceof PushpaceError && error.code === 'not-found';
const namesDestination = (given: Loaded['given']) => given('endpoint') || given('destination');

interface LookOptions {
  sameDestination?: boolean;
  quiet?: boolean;
  mayBeEmpty?: boolean;
  anyOfSeveral?: boolean;
}

/**
 * What the store already holds, with no key or network: the one place that fits the settings and has this campaign. It makes
 * no store. Where there is nothing yet, an empty one in memory answers.
 */
export function toLook(campaign?: string, options: LookOptions = {}): Opener {
  const { sameDestination, quiet, ...fromStore } = options;
  return async ({ settings, given }) => {
    const anyDestination = !sameDestination && !namesDestination(given);
    if (isAbsent(settings.store)) {
      const absent = `There is no store at ${settings.store}`;
      if (campaign !== undefined) throw new PushpaceError('not-found', `${absent}, so no campaign "${campaign}"`);
      if (!quiet) say(`${absent} yet.`);
    } else {
      try {
        return await openInThisThread(settings, { fromStore: { ...fromStore, campaign, anyDestination } });
      } catch (error) {
        if (campaign !== undefined || !isNotFound(error)) throw error;
      }
    }
    const projectId = settings.projectId ?? (settings.credentials ? undefined : unnamedProject);
    return openInThisThread({ ...settings, store: ':memory:', projectId }, { fromStore: {} });
  };
}

/** Throws if the project that sending would make up is a new one in a store that has another. */
async function checkProjectIsMeant(settings: Settings): Promise<void> {
  const { projectId, isProjectMadeUp } = await connectOnly(settings);
  if (!isProjectMadeUp) return;
  const fromStore = { anyDestination: true, anyOfSeveral: true, mayBeEmpty: true };
  const client = await openInThisThread(settings, { fromStore });
  const places = [client, ...(await client.otherPlaces().finally(() => client.close()))];
  if (places.every(({ project }) => project === projectId)) return;
  throw invalid(
    `The store serves ${places.map(({ project, destination }) => `${project} at ${destination}`).join(', ')}, and nothing at this destination. Name the project with \`projectId\``,
  );
}

/**
 * For leaving something in the store for others to send. That is where sending would go if the settings name a project,
 * and otherwise the one place in the store that fits them.
 */
export const toHandOver: Opener = async ({ settings: own, given }) => {
  // This process will send nothing, so a forecast must not count on its quota or its ramp.
  const settings = { ...own, quotaPerMinute: undefined, ramp: undefined };
  const usesDefaultKey = process.env.GOOGLE_APPLICATION_CREDENTIALS && !(await connectOnly(settings)).isProjectMadeUp;
  if (given('projectId') || given('credentials') || usesDefaultKey || isAbsent(settings.store))
    return toSend({ settings });
  try {
    return await openInThisThread(settings, { fromStore: { anyDestination: !namesDestination(given) } });
  } catch (error) {
    if (!isNotFound(error)) throw error;
  }
  await checkProjectIsMeant(settings);
  return toSend({ settings });
};

/** Stands in where no project has been named and none is needed. */
export const unnamedProject = 'your-project';

async function toServer(url: string, { settings, sources }: Loaded): Promise<ServiceClient> {
  // Ignoring --endpoint could turn a rehearsal into a real send.
  const stray = Object.values(settingTable)
    .find(({ flag }) => {
      const { camelCase } = namesOf(flag);
      return camelCase !== 'project' && camelCase in sources.flags;
    })
    ?.flag.split(' ')[0];
  if (stray) throw invalid(`A server uses its own settings, so ${stray} cannot go with --server or PUSHPACE_SERVER`);
  const apiKey = await clientApiKey();
  if (!apiKey) throw invalid("--server needs the server's key in PUSHPACE_API_KEY");
  return (await import('../client/http/client.js')).remoteService({ url, apiKey, project: settings.projectId });
}

export async function withClient(
  command: Command,
  open: Opener,
  use: (client: ServiceClient, loaded: Loaded) => Promise<void>,
): Promise<void> {
  exitOnSignal();
  const loaded = await loadSettings(command);
  const { server } = command.opts<{ server?: string }>();
  const client = await (server ? toServer(server, loaded) : open(loaded));
  try {
    await use(withMaybeDone(client, noteChange), loaded);
  } finally {
    await client.close();
  }
}

/** The named campaign, or else the only unfinished one. */
export async function chooseCampaign(client: ServiceClient, id: string | undefined): Promise<CampaignStatus> {
  if (id !== undefined) return client.status(id);
  const [only, ...others] = await client.campaigns({ states: unfinishedStates, limit: 20 });
  if (!only) throw new PushpaceError('not-found', 'No campaign is unfinished. `pushpace status` lists the latest');
  if (others.length === 0) return only;
  const listed = [only, ...others].map(({ id, state }) => `${id} (${state})`).join(', ');
  throw invalid(`Several campaigns are unfinished, so name one: ${listed}`);
}
