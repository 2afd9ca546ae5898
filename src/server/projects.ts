// The projects that a server serves, and which of them a request means.

import type { LocalClient } from '../client/local.js';
import { hostService } from '../client/thread/host.js';
import { invalid } from '../contract/errors.js';
import type { Settings } from '../contract/settings.js';
import { type Caller, mayUse } from './access/keys.js';
import { HttpRefusal } from './http/refusals.js';
import { Monitor } from './monitoring/monitor.js';
import { ThinRelay } from './thin/relay.js';
import { WaitingRequests } from './waiting-requests.js';

export interface Project {
  service: LocalClient;
  settings: Settings;
  waiting: WaitingRequests;
  thin: ThinRelay;
  monitor: Monitor;
}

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
    };
    const isRepeat = this.all.some((other) => other.service.project === service.project);
    this.all.push(project);
    if (isRepeat) throw invalid(`The project ${service.project} is listed twice`);
    await service.enforceApprovals();
    return project;
  }

  /** The first that the caller may use, unless one is named. */
  forCaller(caller: Caller, name?: string): Project {
    const found = this.all.find(({ service: { project } }) => project === (name ?? project) && mayUse(caller, project));
    if (found) return found;
    throw this.#notFound(caller, `the project "${name?.slice(0, 100) ?? caller.projects?.[0]}"`);
  }

  /** FCM takes a project's number in place of its id. A lone project whose number is not stated answers to any. */
  byIdOrNumber(caller: Caller, name: string): Project {
    if (!/^\d{1,16}$/.test(name)) return this.forCaller(caller, name);
    const isAlone = this.all.length === 1;
    const found = this.all.find(({ settings: { projectNumber } }) =>
      projectNumber === undefined ? isAlone : projectNumber === Number(name),
    );
    if (found && mayUse(caller, found.service.project)) return found;
    throw this.#notFound(caller, `project ${name}`, `has no project with the number ${name} in \`projectNumber\``);
  }

  /** A caller who is held to some projects learns nothing of the others, not even whether they exist. */
  #notFound({ served }: Caller, wanted: string, problem = `does not serve ${wanted}`): Error {
    const names = (served ?? this.all.map(({ service }) => service.project)).join(', ') || 'none of its projects';
    if (served) return new HttpRefusal('forbidden', `You may not use ${wanted}. On this server you may use ${names}`);
    return invalid(`This pushpace server ${problem}. It serves ${names}`);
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
