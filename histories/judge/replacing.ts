// For each device the newest message wins, among those that share a replace key or state the same tags.
import type { Call, Launch, Request } from './evidence.js';
import type { Check, Delivery, Facts, Row } from './facts.js';
import { isSkippedAtReading } from './lists.js';
import type { CampaignOrder } from './orders.js';
import { dayMs } from './schedule.js';

/** What a row shares with others, and the call that gave it its place among them. */
interface Place {
  replaceKey?: string;
  /** It states the tags, and was not scheduled. */
  isTaggedNow?: boolean;
  call: Call;
  /** The store is known to have taken it during that call. */
  isCertain: boolean;
}

const isScheduled = ({ atMs, atLocalMinute }: CampaignOrder) => (atMs ?? atLocalMinute) !== undefined;

/** A resend of the same message has the place of the campaign whose rows it takes. */
function originOf(launch: Launch, facts: Facts): Launch {
  const { to, message } = launch.order;
  const source = 'campaign' in to && facts.campaigns.find(({ status }) => status.id === to.campaign)?.launch;
  return source && source.order.message === message ? originOf(source, facts) : launch;
}

function placeOf({ campaign, submission, id }: Row, facts: Facts): Place {
  if (submission) {
    const { order, call } = submission;
    const isCertain = id !== undefined && call.answer?.repeat === false;
    return { replaceKey: order.replaceKey, call, isCertain };
  }
  const { order, call } = originOf(campaign?.launch as Launch, facts);
  // A dry run is never superseded, but its resend is a real send, and keeps its key.
  if (order.dryRun)
    return { replaceKey: campaign?.launch.order.dryRun ? undefined : order.replaceKey, call, isCertain: false };
  const isTaggedNow = order.tagged && !isScheduled(order);
  return { replaceKey: order.replaceKey, isTaggedNow, call, isCertain: facts.doubts.tookEffect(call) };
}

/** FCM cannot tell a delivery's rows apart, so it is older than another only if each of its rows is. */
function* olderAndNewer(facts: Facts): Generator<[Delivery, Delivery, 'key' | 'tags']> {
  const { forgotten, deletions } = facts.evidence;
  if (forgotten.length > 0) return;
  const byTarget = new Map<string, { delivery: Delivery; places: Place[] }[]>();
  for (const delivery of facts.deliveries) {
    const places = delivery.rows.map((row) => placeOf(row, facts));
    if (places.length === 0 || !places.every((one) => one.isCertain && (one.replaceKey || one.isTaggedNow))) continue;
    byTarget.set(delivery.target, [...(byTarget.get(delivery.target) ?? []), { delivery, places }]);
  }
  const isDeleted = ({ campaign }: Row) => deletions.some(({ status }) => status.id === campaign?.status.id);
  for (const all of byTarget.values()) {
    for (const older of all) {
      for (const newer of all.filter(({ delivery }) => !delivery.rows.some(isDeleted))) {
        const always = (holds: (one: Place, other: Place) => unknown) =>
          older.places.every((one) =>
            newer.places.every((other) => one.call.toMs < other.call.fromMs && holds(one, other)),
          );
        if (always((one, other) => one.replaceKey && one.replaceKey === other.replaceKey))
          yield [older.delivery, newer.delivery, 'key'];
        else if (always((one, other) => one.isTaggedNow && other.isTaggedNow))
          yield [older.delivery, newer.delivery, 'tags'];
      }
    }
  }
}

/** Results do not last, and nor does what is known of the newer message. */
const isSoonAfter = (request: Request, atMs: number) => request.atMs > atMs && request.atMs < atMs + dayMs;

export const theNewestWins: Check = {
  promise: 'An older message never goes out after a newer one',
  *breaches(facts) {
    for (const [older, newer, shared] of olderAndNewer(facts)) {
      const first = newer.requests.find(
        (request) => shared === 'key' || (request.status === 200 && !facts.doubts.mayBeUnrecorded(request)),
      );
      const late = first && older.requests.find((request) => isSoonAfter(request, first.atMs));
      if (late)
        yield { detail: `${older.name} was sent at @${late.atMs}, after ${newer.message}`, requests: [first, late] };
    }
  },
};

/** A row's check takes several readings of the store. */
const tripsToCheck = 10;

export const supersededRowsStay: Check = {
  promise: 'Nothing is sent after it was superseded',
  *breaches(facts) {
    const { doubts, evidence } = facts;
    for (const [older, newer, shared] of olderAndNewer(facts)) {
      const row = newer.rows.find(({ result, submission }) => submission || (result && !isSkippedAtReading(result)));
      const taken = row?.submission ?? row?.campaign?.launch;
      // A campaign that waits for approval supersedes nothing yet.
      if (shared !== 'key' || !taken || (row?.campaign && evidence.terms.approveAbove !== undefined)) continue;
      // A scheduled one supersedes from its start, unless it was cancelled before.
      const isLater = row?.campaign && isScheduled(row.campaign.launch.order);
      if (isLater && row.campaign?.status.state === 'cancelled') continue;
      const knownAtMs =
        Math.max(taken.call.toMs, isLater ? row.start.toMs : 0) + tripsToCheck * evidence.terms.storeTripMs;
      const late = older.requests.find((request) => isSoonAfter(request, knownAtMs + doubts.lagMs(request)));
      if (late)
        yield { detail: `${older.name} was sent at @${late.atMs}, despite ${newer.message}`, requests: older.requests };
    }
  },
};

/** Whether there may have been a cause to end it as `superseded`. */
export function mayBeSuperseded(row: Row, { target }: Delivery, facts: Facts): boolean {
  const { launches, submissions, amendments, requests } = facts.evidence;
  const { replaceKey, call } = placeOf(row, facts);
  const mayBeLater = (other: { call: Call }) => other.call !== call && other.call.toMs >= call.fromMs;
  const campaigns = launches.filter(
    ({ order }) => !order.dryRun && (!('people' in order.to) || order.to.people.some((one) => one.target === target)),
  );
  const started = campaigns.filter(({ order }) => (order.atMs ?? 0) <= row.settledByMs);
  const rivals = [...started, ...submissions.filter(({ order }) => order.target === target)];
  if (replaceKey && rivals.some((other) => other.order.replaceKey === replaceKey && mayBeLater(other))) return true;

  const { campaign } = row;
  // A crash can leave a row marked as maybe sent, with no request.
  const mayHaveGone = ({ order }: Launch) =>
    requests.some((one) => one.message === order.message && one.target === target) ||
    facts.doubts.anyLoss({ fromMs: 0, toMs: row.settledByMs });
  const mayBeNewer = (other: Launch) => other.call !== call && (mayBeLater(other) || isScheduled(other.order));
  if (
    campaign?.launch.order.tagged &&
    campaigns.some((other) => other.order.tagged && mayBeNewer(other) && mayHaveGone(other))
  )
    return true;

  // A correction's message has gone back to one that this device has.
  const versions = amendments.filter((one) => one.campaign === campaign?.status.corrects).map(({ version }) => version);
  return requests.some(
    ({ message, target: to, version }) =>
      message === campaign?.launch.order.message &&
      to === target &&
      versions.filter((one) => one === version).length > 1,
  );
}
