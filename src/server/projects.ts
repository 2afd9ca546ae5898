// The projects that a server serves, and which of them a request means.

import type { LocalClient } from '../client/local.js';
import { hostService } from '../client/thread/host.js';
import { invalid } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import { type Caller, checkProjectAllowed, mayUse } from './access/keys.js';
import { Expiring } from './expiring.js';
import { limits } from './limits.js';
import { Monitor } from './monitoring/monitor.js';
import { ThinRelay } from './thin/relay.js';
import { WaitingRequests } from './waiting-requests.js';

export interface Project {
  service: LocalClient;
  settings: Settings;
  waiting: WaitingRequests;
  thin: ThinRelay;
  monitor: Monitor;
  /** Each with the service that holds it. */
  drafts: Expiring<LocalClient>;
}

/** Retention removes the rows of a draft that cannot be discarded now. */
const discardDraft = (draft: string, service: LocalClient) => service.discard(draft).catch(() => {});

export class Projects {
  readonly all: Project[] = [];

  /** Opens its service, which sends nothing until it is started. */
  async add(settings: Settings): Promise<Project> {
    // The engine and the store have a thread of their own, unless `threads` is 0, so they and HTTP never hold each other up.
    const service = await hostService(settings, (death) => {
      // The server cannot work without it. Whatever was taken is in the store, as after any crash.
      throw death;
    });
    const project = {
      service,
      settings,
      monitor: new Monitor(service, settings.quietWindows),
      waiting: new WaitingRequests(service),
      thin: new ThinRelay(service),
      drafts: new Expiring('drafts', limits.drafts, limits.draftKeptMs, discardDraft),
    };
    this.all.push(project);
    if (this.named(service.project) !== project) throw invalid(`The project ${service.project} is listed twice`);
    return project;
  }

  /** The first, unless one is named. */
  named(name?: string): Project {
    const found = this.all.find(({ service }) => service.project === (name ?? service.project));
    if (found) return found;
    const served = this.all.map(({ service }) => service.project).join(', ');
    throw invalid(`This pushpace server does not serve the project "${name?.slice(0, 100)}". It serves ${served}`);
  }

  /** FCM takes a project's number in place of its id. A lone project whose number is not stated answers to any. */
  byIdOrNumber(name: string): Project {
    if (!/^\d{1,16}$/.test(name)) return this.named(name);
    const isAlone = this.all.length === 1;
    const found = this.all.find(({ settings: { projectNumber } }) =>
      projectNumber === undefined ? isAlone : projectNumber === Number(name),
    );
    if (found) return found;
    throw invalid(`This pushpace server has no project with the number ${name}. Give a project's in \`projectNumber\``);
  }

  /** The first that the caller may use, unless one is named. */
  forCaller(caller: Caller, name?: string): Project {
    const first = this.all.find(({ service }) => mayUse(caller, service.project));
    const project = name === undefined && first ? first : this.named(name);
    checkProjectAllowed(caller, project.service.project);
    return project;
  }

  async discardDrafts(): Promise<void> {
    await Promise.all(this.all.flatMap(({ drafts }) => drafts.takeAll()).map((entry) => discardDraft(...entry)));
  }

  /** Records what is in flight, and sends no more. The services still answer. */
  async stop(): Promise<void> {
    await Promise.all(
      this.all.map(async ({ service, waiting, thin, monitor }) => {
        await monitor.stop();
        await service.stop();
        waiting.close();
        thin.close();
      }),
    );
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map(({ service }) => service.close()));
  }
}
