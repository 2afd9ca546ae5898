// One project's REST API as methods. An operation of the service needs nothing here: this holds only what a server adds.

import { actingAs } from '../../client/acting-as.js';
import type { Api } from '../../contract/api.js';
import { invalid } from '../../contract/errors.js';
import { type Caller, mayUse, randomSecret } from '../access/keys.js';
import type { Gateway, Project } from '../gateway.js';
import { campaignApi } from './campaigns.js';
import { messageApi } from './messages.js';
import { rolloutApi } from './rollouts.js';
import { thinApi } from './thin.js';

const downloadable = /^\/api\/(dead-tokens|suppressions\/export|campaigns\/[^/?#]+\/results)(\?[^#]*)?$/;

export function projectApi(gateway: Gateway, project: Project, caller: Caller): Api {
  const { monitor } = project;
  const service = actingAs(project.service, caller.name);
  const refreshKeys = () => gateway.namedKeys.refresh(service.project);
  return {
    ...service,
    ...campaignApi(gateway, project, service, caller),
    ...messageApi(project, caller),
    ...thinApi(project, caller),
    ...rolloutApi(gateway, service),

    async whoami() {
      const { digest, served, ...rights } = caller;
      return rights;
    },
    projects: async () =>
      gateway.projects
        .map(({ service: { project, destination } }) => ({ project, destination }))
        .filter(({ project }) => mayUse(caller, project)),
    history: async (only) => monitor.history(only?.since),
    controls: async () => (await service.overview()).controls,
    removeUpload: (id) => gateway.uploads.remove(id, caller),

    // This server follows a change of keys before it replies. The others do within two seconds.
    addKey: (name, options) => service.addKey(name, options).finally(refreshKeys),
    revokeKey: (name) => service.revokeKey(name).finally(refreshKeys),

    async setControls(change) {
      const controls = await service.setControls(change);
      gateway.log.info({ project: service.project, caller: caller.name, change }, 'settings changed');
      return controls;
    },

    async clearDeadTokens(targets, { all = false } = {}) {
      if (all === (targets !== undefined)) throw invalid('Give either { targets } or { all: true }');
      return service.clearDeadTokens(targets);
    },

    async download(path) {
      if (!downloadable.test(path))
        throw invalid("path: must be a campaign's results, the dead tokens or the suppressions", { option: 'path' });
      gateway.tickets.checkRoom();
      // Spelled as a browser will spell it, since the ticket is for this address alone.
      const { pathname, searchParams } = new URL(path, 'http://localhost');
      if (!searchParams.has('project')) searchParams.set('project', service.project);
      searchParams.set('ticket', randomSecret());
      const url = `${pathname}?${searchParams}`;
      gateway.tickets.put(url, caller.digest);
      return { url };
    },
  };
}
