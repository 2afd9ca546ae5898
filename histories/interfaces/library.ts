// An application that has a `Sender` of its own.
import type { AudienceInput } from '../../src/contract/audiences.js';
import type { CampaignRequest } from '../../src/contract/drafts.js';
import type { Audience, AudienceSource, Sender } from '../../src/library/index.js';
import type { Clock } from '../../src/runtime/clock.js';
import type { Service } from '../../src/service/index.js';
import { eachHeldToItsWord, heldToItsWord, type Interface, messageAndOptions } from './interface.js';
import { newProgram, place } from './program.js';

const audienceOf = (to: AudienceInput | undefined) => (to && 'rows' in to ? to.rows : to) as Audience;
const dateOf = (ms: number | undefined) => (ms === undefined ? undefined : new Date(ms));
const requestOf = ({ to, message, ...options }: CampaignRequest) => ({
  ...options,
  message: message as object,
  to: audienceOf(to),
});

/** `hear` is told of the sender's events, each as its name and its subject. */
export function throughLibrary(service: Service, clock: Clock, hear: (event: string) => void): Interface {
  let opened: Sender | undefined;
  const sender = () => opened as Sender;
  const campaign = (id: string) => sender().getCampaign(id);
  return {
    calls: {
      async start() {
        opened = await newProgram({ clock, service })
          .library()
          .createSender({ ...place, threads: 0 });
        opened.on('outcome', ({ outcome, campaign, id, target }) => hear(`${outcome} ${campaign ?? id} ${target}`));
        opened.on('dead', ({ target }) => hear(`token.dead ${target}`));
        opened.on('campaign', ({ id, state }) => hear(`campaign.${state} ${id}`));
      },
      close: () => opened?.close({ timeout: '0s' }) ?? service.close(),
      async *results(id, filter) {
        for await (const result of (await campaign(id)).results(filter)) yield [result];
      },
      async *singleResults({ sinceMs } = {}) {
        for await (const record of sender().singleResults({ since: dateOf(sinceMs) })) yield [record];
      },
      async *allSuppressions(only) {
        for await (const suppression of sender().allSuppressions(only)) yield [suppression];
      },
      async *deadTokens({ sinceMs } = {}) {
        for await (const token of sender().deadTokens({ since: dateOf(sinceMs) })) yield [token];
      },
      ...eachHeldToItsWord({
        planErasure: (who) => sender().planErasure(who),
        planAmendment: async (id, message, options) => (await campaign(id)).planAmendment(message as object, options),
        approvalPlan: async (id) => (await campaign(id)).approvalPlan(),
        planSuppression: (who, options) => sender().planSuppression(who, options),
        categories: () => sender().categories(),
        startRollout: (plan, options) => sender().rollout.start(plan as object, options),
        steerRollout: (command) => sender().rollout[command](),
        clearRollout: () => sender().rollout.clear(),
        caps: () => sender().caps.list(),
        audiences: () => sender().audiences(),
        clearDeadTokens: (targets) => sender().clearDeadTokens(targets),
        plan: (request) => sender().plan(requestOf(request)),
        pause: async (id) => (await campaign(id)).pause(),
        resume: async (id, options) => (await campaign(id)).resume(options),
        cancel: async (id, options) => (await campaign(id)).cancel(options),
        setRate: async (id, rate) => (await campaign(id)).setRate(rate),
        amend: async (id, message, options) => (await campaign(id)).amend(message as object, options),
        deleteCampaign: async (id) => (await campaign(id)).delete(),
        setCap: (cap) => sender().caps.set(cap),
        removeCaps: (which) => sender().caps.remove(which),
        suppress: (who, options) => sender().suppress(who, options),
        unsuppress: (who, options) => sender().unsuppress(who, options),
        addAudience: (name, from, options) => sender().saveAudience(name, audienceOf(from) as AudienceSource, options),
        removeAudience: (name) => sender().removeAudience(name),
        setControls: (change) => sender().setControls(change),
        erase: (who) => sender().erase(who),
        lookup: (who, options) => sender().lookup(who, options),
        usage: (options) => sender().usage(options),
      }),
    },
    async launch(request, { signal } = {}) {
      const { id, resumed, difference } = await heldToItsWord(sender().campaign({ ...requestOf(request), signal }));
      return { id, resumed, difference };
    },
    async submit(order, { signal, waits } = {}) {
      const { message, options } = messageAndOptions(order);
      if (!waits) return heldToItsWord(sender().enqueue(message, { ...options, signal }));
      // It ends only with its outcome or its abort, and has been stored long before.
      sender()
        .send(message, { ...options, signal })
        .catch(() => {});
      await new Promise<void>((stored) => clock.after(200, stored));
      return undefined;
    },
  };
}
