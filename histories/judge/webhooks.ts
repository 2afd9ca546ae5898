import { saysDead } from './answers.js';
import type { Check, Facts } from './facts.js';
import type { WebhookEvent } from './readings.js';

const rolloutEvents: Record<string, string> = { start: 'rollout.started', abort: 'rollout.aborted' };

function expectedEvents({ evidence, doubts, last }: Facts): WebhookEvent[] {
  const statuses = [
    ...evidence.rests.flatMap(({ campaigns }) => campaigns),
    ...last.campaigns.map(({ status }) => status),
  ];
  return [
    ...statuses
      .filter(
        ({ state, pending }) =>
          state === 'halted' || ((state === 'finished' || state === 'cancelled') && pending === 0),
      )
      .map(({ state, id }) => ({ type: `campaign.${state}`, subject: id })),
    ...evidence.readings
      .flatMap(({ singles }) => [...singles])
      .flatMap(([subject, result]) =>
        !result || result.outcome === 'accepted' || result.outcome === 'pending'
          ? []
          : { type: `message.${result.outcome}`, subject },
      ),
    ...last.deadTokens.map((subject) => ({ type: 'token.dead', subject })),
    ...evidence.rollouts.flatMap(({ command, call }) => {
      const type = rolloutEvents[command];
      return type && doubts.tookEffect(call) ? { type } : [];
    }),
  ];
}

export const everyEventArrives: Check = {
  promise: 'Every webhook event arrives at least once',
  *breaches(facts) {
    const { webhookEvents } = facts.evidence;
    if (!webhookEvents) return;
    const nameOf = ({ type, subject }: WebhookEvent) => (subject === undefined ? type : `${type} for ${subject}`);
    const arrived = new Set(webhookEvents.map(nameOf));
    for (const name of expectedEvents(facts).map(nameOf))
      if (!arrived.has(name)) yield { detail: `${name} never arrived` };
  },
};

export const eventsAreTrue: Check = {
  promise: 'A webhook event says what happened',
  *breaches({ evidence, last }) {
    // An event may have been delivered from a commit that was then forgotten.
    if (evidence.forgotten.length > 0) return;
    for (const { type, subject = '' } of evidence.webhookEvents ?? []) {
      const state = last.campaigns.find(({ status }) => status.id === subject)?.status.state;
      if (state && type !== 'campaign.halted' && type !== `campaign.${state}`)
        yield { detail: `${type} arrived for "${subject}", which is ${state}` };
      if (type === 'token.dead' && subject && !evidence.requests.some((one) => one.target === subject && saysDead(one)))
        yield { detail: `${type} arrived for ${subject}` };
      const outcome = last.singles.get(subject)?.outcome;
      if (outcome && (type !== `message.${outcome}` || outcome === 'accepted'))
        yield { detail: `${type} arrived for ${subject}, which is ${outcome}` };
    }
  },
};
