// A deleted campaign stays deleted, and the audit log has every change and nothing else.
import type { Call } from './evidence.js';
import type { Check, Facts } from './facts.js';

export const deletionsStand: Check = {
  promise: 'A deleted campaign is gone, and its id is never used again',
  *breaches({ evidence, doubts, last }) {
    for (const { status, call } of evidence.deletions)
      if (doubts.tookEffect(call) && last.campaigns.some((one) => one.status.id === status.id && !one.deleted))
        yield { detail: `"${status.id}" was deleted at @${call.toMs}, and is listed` };
  },
};

interface Request {
  action: string;
  /** Absent where any will do. */
  subject?: string;
  call: Call;
  /** Its answer shows that it changed something. */
  changed: boolean;
}

const steeringActions = { pause: 'pause', resume: 'resume', cancel: 'cancel', rate: 'setRate' };
/** A cancel's answer does not show whether it was the first, so the campaign's state is checked in its place. */
const statesReached = { pause: 'paused', resume: 'running', cancel: undefined, rate: undefined };
const rolloutActions: Record<string, string> = { start: 'startRollout', clear: 'clearRollout' };

function requestsOf({ evidence }: Facts): Request[] {
  return [
    ...evidence.launches.map(({ call }) => ({
      action: 'launch',
      subject: call.answer?.id,
      call,
      changed: call.answer?.resumed === false,
    })),
    ...evidence.steerings.map(({ campaign, action, call }) => ({
      action: steeringActions[action],
      subject: campaign,
      call,
      changed: action === 'rate' || call.answer?.state === statesReached[action],
    })),
    ...evidence.approvals.map(({ campaign, call }) => ({ action: 'approve', subject: campaign, call, changed: true })),
    ...evidence.deletions.map(({ status, call }) => ({
      action: 'deleteCampaign',
      subject: status.id,
      call,
      changed: false,
    })),
    // Of two amendments to one version, either may be the one that changes nothing.
    ...evidence.amendments.map(({ campaign, version, call }) => ({
      action: 'amend',
      subject: campaign,
      call,
      changed: evidence.amendments.filter((other) => other.version === version).length === 1,
    })),
    ...evidence.savedAudiences.map(({ name, call }) => ({ action: 'addAudience', subject: name, call, changed: true })),
    ...evidence.suppressions.map(({ suppressed, call }) => ({
      action: suppressed ? 'suppress' : 'unsuppress',
      call,
      changed: call.answer !== undefined && call.answer.changed > 0,
    })),
    ...evidence.erasures.map(({ call }) => ({ action: 'erase', call, changed: true })),
    ...evidence.clearings.map(({ call }) => ({ action: 'clearDeadTokens', call, changed: Boolean(call.answer) })),
    ...evidence.capChanges.map(({ max, call }) => ({
      action: max === undefined ? 'removeCaps' : 'setCap',
      call,
      changed: true,
    })),
    ...evidence.otherChanges.map((change) => ({ ...change, changed: true })),
    ...evidence.controls.map(({ call }) => ({ action: 'setControls', call, changed: true })),
    ...evidence.rollouts.map(({ command, call }) => ({
      action: rolloutActions[command] ?? 'steerRollout',
      call,
      changed: command !== 'clear',
    })),
  ];
}

export const keysAreAudited: Check = {
  promise: 'The named keys are those that the audit log leaves',
  *breaches({ last }) {
    const keys = new Set<string>();
    for (const { action, subject } of last.audit.toReversed()) {
      if (action !== 'addKey' && action !== 'revokeKey') continue;
      if (keys.has(subject) === (action === 'addKey')) yield { detail: `${action} of "${subject}" changed nothing` };
      if (!keys.delete(subject)) keys.add(subject);
    }
    if ([...keys].sort().join() !== last.keys.toSorted().join())
      yield { detail: `the keys are [${last.keys.join(', ')}], and the log leaves [${[...keys].join(', ')}]` };
  },
};

export const everyChangeIsAudited: Check = {
  promise: 'Every change has an audit entry, and no entry is without its change',
  *breaches(facts) {
    const { doubts, last, evidence } = facts;
    // A process knows the store's time to within one trip.
    const isDuring = (atMs: number, { fromMs, toMs }: Call) =>
      atMs >= fromMs - evidence.terms.storeTripMs && atMs <= toMs + evidence.terms.storeTripMs;
    for (const { action, subject, call, changed } of requestsOf(facts)) {
      const isRecorded = last.audit.some(
        (entry) =>
          entry.action === action && entry.subject === (subject ?? entry.subject) && isDuring(entry.atMs, call),
      );
      if (changed && doubts.tookEffect(call) && !isRecorded)
        yield { detail: `${action} at @${call.fromMs} has no entry` };
    }

    // These changes can be seen in the store, so they hold even for a call whose process crashed before it could answer.
    const visible = {
      launch: last.campaigns,
      cancel: last.campaigns.filter(({ status }) => status.state === 'cancelled'),
      deleteCampaign: last.campaigns.filter(({ deleted }) => deleted),
    };
    for (const [action, campaigns] of Object.entries(visible)) {
      const changed = campaigns.map(({ status }) => status.id).sort();
      const entries = last.audit.filter((entry) => entry.action === action);
      const recorded = [...new Set(entries.map(({ subject }) => subject))].sort();
      if (changed.join() !== recorded.join())
        yield { detail: `${action} was done to [${changed.join(', ')}], and recorded for [${recorded.join(', ')}]` };
    }
  },
};
