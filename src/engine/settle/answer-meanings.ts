// The one table of what an answer from FCM means for its row, its token, the rate and a rollout.
import type { RefusalKind, Verdict } from '../../fcm/transport.js';

export interface Meaning {
  /**
   * `accept` and `refuse` end the row, `retry` tries it again after a backoff, and `requeue` sends it again at once
   * without using up an attempt.
   */
  row: 'accept' | 'refuse' | 'retry' | 'requeue';
  /** The message may have reached the device all the same. */
  maybeSent?: true;
  /** The target will never work again. */
  deadTarget?: true;
  /**
   * Set if the refusal may be the whole campaign's fault and not the row's. The campaign's guard then keeps the row back
   * until other answers tell which. It completes the sentence "50 of the last 50 recipients …".
   */
  campaignFault?: (project: string) => string;
  /**
   * What it says of FCM's capacity: `healthy` that FCM is coping, `failing` that it is not, `overload` that it is not if
   * many targets get the same, `quota` that the project's quota is used up, and `nothing` that it is about one target.
   * `unsent` never reached FCM, and is not counted at all.
   */
  rate: 'healthy' | 'failing' | 'overload' | 'quota' | 'nothing' | 'unsent';
  /** A rollout's guards count it against the route. A dead target or a bad message is not the route's doing. */
  routeError?: true;
}

const meanings: Record<RefusalKind | 'accepted', Meaning> = {
  accepted: { row: 'accept', rate: 'healthy' },
  unregistered: { row: 'refuse', rate: 'healthy', deadTarget: true },
  malformed: {
    row: 'refuse',
    rate: 'healthy',
    deadTarget: true,
    campaignFault: () => 'are not FCM tokens. Check that the audience has the right column',
  },
  'other-project': {
    row: 'refuse',
    rate: 'healthy',
    routeError: true,
    campaignFault: (project) => `belong to a Firebase project other than ${project}. Check the project and its key`,
  },
  'not-found': {
    row: 'refuse',
    rate: 'healthy',
    routeError: true,
    campaignFault: (project) => `got a 404 that is not about them, from the project ${project}`,
  },
  payload: { row: 'refuse', rate: 'healthy', campaignFault: () => 'were refused for the message itself' },
  denied: {
    row: 'refuse',
    rate: 'healthy',
    routeError: true,
    campaignFault: (project) => `were denied by FCM, though the project ${project} may send`,
  },
  refused: { row: 'refuse', rate: 'healthy' },
  'target-rate': { row: 'retry', rate: 'nothing' },
  quota: { row: 'retry', rate: 'quota', routeError: true },
  overload: { row: 'retry', rate: 'overload', routeError: true },
  unclear: { row: 'retry', rate: 'failing', routeError: true, maybeSent: true },
  unsent: { row: 'requeue', rate: 'unsent' },
  project: { row: 'requeue', rate: 'healthy', routeError: true },
};

export function meaningOf(verdict: Verdict): Meaning {
  return typeof verdict === 'string' ? meanings.accepted : meanings[verdict.kind];
}
