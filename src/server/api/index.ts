// One project's REST API as methods. An operation of the service needs nothing here: this holds only what a server adds.

import { actingAs } from '../../client/acting-as.js';
import { invalid } from '../../contract/errors.js';
import type { Api } from '../../contract/rest/api.js';
import { type Caller, mayUse } from '../access/keys.js';
import type { NamedKeys } from '../access/named-keys.js';
import { storesOf } from '../access/stores.js';
import type { Tickets } from '../access/tickets.js';
import type { Traffic } from '../monitoring/traffic.js';
import type { Project, Projects } from '../projects.js';
import { type CampaignNeeds, campaignApi } from './campaigns.js';
import { messageApi } from './messages.js';
import { type RolloutRoutes, rolloutApi } from './rollouts.js';
import { thinApi } from './thin.js';

const downloadable = /^\/api\/(dead-tokens|(messages|suppressions)\/export|campaigns\/[^/?#]+\/results)(\?[^#]*)?$/;

interface Needs extends CampaignNeeds {
  namedKeys: NamedKeys;
  tickets: Tickets;
  routes: RolloutRoutes;
  traffic: Traffic;
}

/** The metrics tell of every project, so a key that lacks one of them is always refused. */
function checkReadsMetrics({ all }: Projects, project: string, limitedTo: string[] | undefined): void {
  const inStore = storesOf(all).find(({ projects }) => projects.includes(project))?.projects;
  if (all.every(({ service }) => inStore?.includes(service.project) && (limitedTo?.includes(service.project) ?? true)))
    return;
  throw invalid(
    "The key could never read this server's metrics, which cover projects that it is not for. Give it every project or, if they are in several stores, use PUSHPACE_METRICS_KEYS",
    { option: 'projects' },
  );
}

export function projectApi(needs: Needs, project: Project, caller: Caller): Api {
  const { projects, namedKeys, tickets, routes, traffic, log } = needs;
  const { monitor } = project;
  const service = actingAs(project.service, caller);
  /** The caller's next request may go to any server, so a change of keys is answered once all have had time to follow. */
  async function refreshKeys(): Promise<void> {
    await namedKeys.refresh(service.project);
    if (monitor.latest?.workers.some(({ self }) => !self)) await namedKeys.othersFollow();
  }
  const countTaken = (messages: number) => traffic.countMessages(caller, service.project, messages);
  return {
    ...service,
    ...campaignApi(needs, project, service, caller),
    ...messageApi(project, caller, countTaken),
    ...thinApi(project, caller, countTaken),
    ...rolloutApi(service, routes),

    async whoami() {
      const { digest, served, ...rights } = caller;
      return rights;
    },
    projects: async () =>
      projects.all
        .map(({ service: { project, destination } }) => ({ project, destination }))
        .filter(({ project }) => mayUse(caller, project)),
    history: async (only) => monitor.history(only?.since),
    controls: async () => (await service.overview()).controls,
    audit: (filter) => service.audit(filter, { projectOnly: caller.projects !== undefined }),

    async addKey(name, options) {
      if (options?.scope === 'metrics') checkReadsMetrics(projects, service.project, options.projects);
      return service.addKey(name, options).finally(refreshKeys);
    },
    revokeKey: (name) => service.revokeKey(name).finally(refreshKeys),

    async setControls(change) {
      const controls = await service.setControls(change);
      log.info({ project: service.project, caller: caller.name, change }, 'settings changed');
      return controls;
    },

    async clearDeadTokens(targets, { all = false } = {}) {
      if (all === (targets !== undefined)) throw invalid('Give either { targets } or { all: true }');
      return service.clearDeadTokens(targets);
    },

    async download(path) {
      if (!downloadable.test(path))
        throw invalid(
          'path: must be the results of a campaign or of single sends, the dead tokens or the suppressions',
          { option: 'path' },
        );
      return { url: await tickets.issue(caller, service.project, path) };
    },
  };
}
