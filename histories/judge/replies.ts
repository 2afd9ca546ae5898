// A call is carried out as it was asked, or is refused where the manual says so.
import { overlap } from './doubts.js';
import type { Steering } from './evidence.js';
import type { Campaign, Check, Facts } from './facts.js';
import type { SingleOrder } from './orders.js';
import { ratesOfReruns } from './reruns.js';
import { categoryOf } from './suppressions.js';
import { reachesCorrection } from './timing.js';

export const mistakesAreRefused: Check = {
  promise: 'What the manual forbids is refused',
  *breaches({ evidence }) {
    for (const { name, call } of evidence.mistakes)
      if (!call.error) yield { detail: `${name} was taken at @${call.toMs}` };
  },
};

/** A resend of the same message keeps the key of the campaign whose rows it takes. */
function replaceKeyOf({ launch: { order } }: Campaign, facts: Facts): string | undefined {
  const { to, message, replaceKey } = order;
  const source = 'campaign' in to && facts.campaigns.find(({ status }) => status.id === to.campaign);
  return source && source.launch.order.message === message ? replaceKeyOf(source, facts) : replaceKey;
}

/** Those that it can have at the end. Nothing, if a spread gives it one. */
function ratesOf(campaign: Campaign, facts: Facts): (number | undefined)[] | undefined {
  const { status, launch, corrects } = campaign;
  const steered = facts.evidence.steerings
    .filter((one) => one.action === 'rate' && one.campaign === (corrects?.status ?? status).id)
    .map((one) => {
      const wasUnfinished = facts.evidence.requests.some(
        ({ message, version, atMs }) => message === launch.order.message && version && atMs > one.call.toMs,
      );
      const isAlone =
        facts.campaigns.filter((other) => other.launch.order.message === launch.order.message).length === 2;
      const hadEnded = corrects?.status.pending === 0 && corrects.status.activeAtMs < one.call.fromMs;
      const isSure = !corrects || (reachesCorrection(one, status.id, facts) && wasUnfinished && isAlone && hadEnded);
      return { value: one.rate ?? undefined, call: isSure ? one.call : { ...one.call, answer: undefined } };
    });
  const changes = [...steered, ...ratesOfReruns(campaign, facts)];
  const atEnd = { fromMs: facts.last.atMs, toMs: facts.last.atMs };
  return launch.order.spreadMs ? undefined : facts.doubts.valuesDuring(launch.order.rate, changes, atEnd);
}

export const optionsAreKept: Check = {
  promise: 'A campaign, and its corrections, have the options that it was given',
  *breaches(facts) {
    for (const campaign of facts.evidence.forgotten.length > 0 ? [] : facts.campaigns) {
      const { status, launch } = campaign;
      const { priority = 'bulk', dryRun = false } = launch.order;
      const isDeleted = facts.evidence.deletions.some((one) => one.status.id === status.id);
      if (!launch.call.answer || isDeleted) continue;
      const given = {
        priority,
        dryRun,
        category: categoryOf(facts, campaign),
        replaceKey: replaceKeyOf(campaign, facts),
      };
      for (const [name, value] of Object.entries(given) as [keyof typeof given, unknown][])
        if (status[name] !== value)
          yield { detail: `"${status.id}" has the ${name} ${status[name]}, and not ${value}` };
      if (ratesOf(campaign, facts)?.includes(status.rate) === false)
        yield { detail: `"${status.id}" has the rate ${status.rate}` };
    }
  },
};

const statesLeft: Record<Steering['action'], string[]> = {
  pause: ['running', 'halted'],
  resume: ['paused'],
  cancel: ['running', 'paused', 'halted', 'awaiting-approval'],
  rate: [],
};

export const steeringIsObeyed: Check = {
  promise: 'A pause, a resume and a cancel take effect',
  *breaches({ evidence, doubts }) {
    const { steerings, approvals, silences } = evidence;
    for (const { campaign, action, call } of steerings) {
      const mayBeUndone = [...steerings, ...approvals].some(
        (other) => other.call !== call && other.campaign === campaign && overlap(other.call, call),
      );
      if (
        !doubts.tookEffect(call) ||
        mayBeUndone ||
        silences.some((one) => overlap(one, call) && one.process === call.process)
      )
        continue;
      if (statesLeft[action].includes(call.answer?.state ?? ''))
        yield { detail: `"${campaign}" was ${call.answer?.state} after the ${action} at @${call.fromMs}` };
    }
  },
};

const isSameMessage = (one: SingleOrder, other: SingleOrder) =>
  (['message', 'target', 'displayed', 'ttlMs'] as const).every((field) => one[field] === other[field]);

export const singlesAreTaken: Check = {
  promise: 'A single send is refused, or called a repeat, only for the documented cause',
  *breaches({ evidence: { submissions } }) {
    for (const { order, call } of submissions) {
      const name = `${order.message} to ${order.target}`;
      const withItsKey = submissions.filter(
        (other) => other.call !== call && order.key && other.order.key === order.key,
      );
      const mayConflict = withItsKey.some((other) => !isSameMessage(other.order, order));
      const causeless = ['invalid-input', 'not-found', 'backlog-full', ...(mayConflict ? [] : ['conflict'])];
      if (call.error && causeless.includes(call.error)) yield { detail: `${name} was refused with ${call.error}` };
      if (call.answer?.repeat && withItsKey.length === 0 && !order.origin)
        yield { detail: `${name} was called a repeat` };
    }
  },
};

/** Where it is not one of these, it is FCM's own refusal, or 502 in place of one that an SDK would misread. */
function statusesFor(outcome: string, reason: string | undefined): number[] | undefined {
  if (outcome === 'accepted' || outcome === 'queued') return [200];
  if (reason === 'known-dead' || reason === 'UNREGISTERED') return [404];
  return outcome === 'skipped' || outcome === 'cancelled' ? [409] : undefined;
}

export const answersAreRelayed: Check = {
  promise: 'The FCM-compatible endpoint says 200 or 404 only when it is so, and never 500 or 503 for what it took',
  *breaches({ evidence, last }) {
    for (const { id, status, outcome } of evidence.forgotten.length > 0 ? [] : evidence.relayed) {
      const result = last.singles.get(id);
      const isRight = statusesFor(outcome, result?.reason)?.includes(status) ?? ![200, 404, 500, 503].includes(status);
      if (result && (!isRight || ![result.outcome, 'queued'].includes(outcome)))
        yield { detail: `${id} got ${status} as ${outcome}, and is ${result.outcome} (${result.reason})` };
    }
  },
};
