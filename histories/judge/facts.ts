// The evidence, joined: each campaign with its launch, and each row with its result and its requests.

import { Doubts } from './doubts.js';
import type { Evidence, Launch, Request, Span, Submission, Terms } from './evidence.js';
import { byTarget, isSkippedAtReading, passesFilter } from './lists.js';
import type { CampaignOrder, Priority, Recipient } from './orders.js';
import type { CampaignStatus, Reading, Report, Result, RowResult } from './readings.js';
import { earlierLocalRuns, startSpan } from './schedule.js';

export interface Campaign {
  status: CampaignStatus;
  /** A correction has the launch of the campaign that it corrects, whose options and deadlines it keeps. */
  launch: Launch;
  corrects?: Campaign;
  /** By target, the rows of the list that it was given, or that the campaign whose rows it takes was. */
  listed: Map<string, Recipient[]>;
  /** From the last reading that had them. */
  results: RowResult[];
}

/** One message that the product took, or may have taken, for one target. */
export interface Row {
  /** For a person. */
  name: string;
  order: Pick<CampaignOrder, 'atMostOnce' | 'expiresMs' | 'ttlMs' | 'night' | 'tagged'> & { displayed?: boolean };
  priority: Priority;
  /** The row of its list that is sent to, and every row that has the same target. */
  recipient: Recipient;
  listed: Recipient[];
  offsetMinutes: number;
  /** The bounds of the time from which it may be sent. */
  start: Span;
  /** Absent if it cannot be known, as for a single send whose call failed. */
  result: Result | undefined;
  settledByMs: number;
  /** What senders told their listeners of it. */
  reports: Report[];
  campaign?: Campaign;
  /** The first of the calls that gave this single send. */
  submission?: Submission;
  /** A single send's id, if the store has surely kept it. */
  id?: string;
}

/** One message and one target. FCM cannot tell rows apart, so a message sent `again` has several. */
export interface Delivery {
  name: string;
  message: string;
  target: string;
  rows: Row[];
  /** In order, without those that the store may have forgotten. */
  requests: Request[];
  allRequests: Request[];
}

export interface Breach {
  /** `@` and a time is printed as seconds from the start. */
  detail: string;
  requests?: Request[];
}

export interface Check {
  promise: string;
  breaches(facts: Facts): Iterable<Breach>;
}

const unlisted = ({ target, userId }: Pick<Recipient, 'target' | 'userId'>): Recipient => ({
  target,
  userId,
  offsetMinutes: 0,
  plan: 'pro',
});

/** The rows that a request can have been for: not those that had ended, or had yet to be made. Failing that, all. */
export function rowsFor({ rows }: Delivery, { atMs }: Request, { storeTripMs }: Terms): Row[] {
  if (rows.length < 2) return rows;
  const open = rows.filter(
    ({ reports: [ended], result, campaign }) =>
      !isSkippedAtReading(result ?? {}) &&
      (ended?.atMs ?? atMs) >= atMs &&
      (campaign?.status.createdAtMs ?? 0) <= atMs + storeTripMs,
  );
  return open.length > 0 ? open : rows;
}

export class Facts {
  readonly doubts: Doubts;
  readonly last: Reading;
  readonly campaigns: Campaign[] = [];
  /** In the store, though no call can have made them. */
  readonly strayCampaigns: string[] = [];
  readonly #deliveries = new Map<string, Delivery>();
  readonly #reports = new Map<string, Report[]>();

  constructor(readonly evidence: Evidence) {
    const last = evidence.readings.at(-1);
    if (!last) throw new Error('The store was never read');
    this.last = last;
    this.doubts = new Doubts(evidence);
    for (const report of evidence.reports) {
      const key = `${report.id} ${report.target ?? ''}`;
      if (!this.doubts.mayBeForgotten(report)) this.#reports.set(key, [...(this.#reports.get(key) ?? []), report]);
    }
    // The oldest first, so that a resend finds the campaign whose rows it takes.
    const byAge = last.campaigns.toSorted((a, b) => a.status.createdAtMs - b.status.createdAtMs);
    for (const { status } of byAge) if (!status.corrects) this.#addCampaign(status);
    for (const { status } of last.campaigns) if (status.corrects) this.#addCampaign(status);
    this.#addSingles();
    for (const request of evidence.requests) {
      const delivery = this.#delivery(request.message, request.target);
      delivery.allRequests.push(request);
      if (!this.doubts.mayBeForgotten(request)) delivery.requests.push(request);
    }
  }

  get deliveries(): Iterable<Delivery> {
    return this.#deliveries.values();
  }

  /** The deliveries that have exactly one row, whose requests are therefore that row's. */
  *loneRows(): Generator<[Row, Delivery]> {
    for (const delivery of this.deliveries) {
      const [row, another] = delivery.rows.filter(
        ({ result }) => result?.outcome !== 'skipped' || result.attempts > 0 || result.maybeSent,
      );
      if (row && !another) yield [row, delivery];
    }
  }

  /** The lists that a saved audience can have had in this time. */
  savedLists(name: string, span: Span): Recipient[][] {
    const versions = this.evidence.savedAudiences.filter((one) => one.name === name);
    const changes = versions.map(({ people, call }) => ({ value: people as Recipient[] | undefined, call }));
    return this.doubts.valuesDuring(undefined, changes, span).filter((people) => people !== undefined);
  }

  /** The campaign that first read these rows. */
  #readerOf(launch: Launch): Launch {
    const { to } = launch.order;
    const source = 'campaign' in to && this.evidence.launches.find(({ call }) => call.answer?.id === to.campaign);
    return source ? this.#readerOf(source) : launch;
  }

  /** A device has the same rows in every version of a saved audience. */
  #listedBy({ order: { to } }: Launch): Map<string, Recipient[]> {
    if ('people' in to) return byTarget(to.people);
    return new Map(this.evidence.savedAudiences.flatMap(({ people }) => [...byTarget(people)]));
  }

  #delivery(message: string, target: string): Delivery {
    const name = `${message} to ${target}`;
    const delivery = this.#deliveries.get(name) ?? { name, message, target, rows: [], requests: [], allRequests: [] };
    this.#deliveries.set(name, delivery);
    return delivery;
  }

  #launchOf({ id, createdAtMs, total }: CampaignStatus): Launch | undefined {
    const { launches, requests, terms } = this.evidence;
    const possible = launches.filter(
      ({ call }) =>
        this.doubts.mayHaveTakenEffect(call) &&
        call.fromMs - terms.storeTripMs <= createdAtMs &&
        createdAtMs <= call.toMs,
    );
    const unanswered = possible.filter(({ call, order }) => !call.answer && (order.dryRun || (order.id ?? id) === id));
    const likeliest = (some: Launch[]) =>
      some.find(({ order }) => 'people' in order.to && order.to.people.length === total) ??
      some.findLast(({ order }) => !('people' in order.to));
    // Of two launches that one crash left unanswered, FCM's ledger shows which took effect, if it had rows to send.
    const sent = unanswered.filter(
      (launch) =>
        total > 0 &&
        requests.some(({ message }) => message === launch.order.message) &&
        !this.campaigns.some((other) => other.launch === launch),
    );
    return (
      possible.findLast(({ call }) => call.answer?.id === id && !call.answer.resumed) ??
      likeliest(sent) ??
      likeliest(unanswered)
    );
  }

  #addCampaign(status: CampaignStatus): void {
    const corrects = this.campaigns.find((campaign) => campaign.status.id === status.corrects);
    const wasAsked = this.evidence.amendments.some((one) => one.campaign === status.corrects && one.replaceSent);
    const launch = status.corrects ? wasAsked && corrects?.launch : this.#launchOf(status);
    if (!launch) return void this.strayCampaigns.push(status.id);
    const seen = this.evidence.readings.flatMap(({ campaigns }) =>
      campaigns.filter((one) => one.status.id === status.id && one.results),
    );
    const reader = this.#readerOf(launch);
    const campaign = { status, launch, corrects, listed: this.#listedBy(reader), results: seen.at(-1)?.results ?? [] };
    const upToDate = seen.at(-1)?.status.pending === status.pending;
    this.campaigns.push(campaign);
    const { order, call } = launch;
    const earlierRuns = earlierLocalRuns(order, this.evidence.launches, call.toMs);
    // One with no target was erased before the campaign began, and so is in no request.
    for (const result of campaign.results.filter(({ target }) => target !== '')) {
      const listed = campaign.listed.get(result.target) ?? [unlisted(result)];
      const recipient = listed.find((row) => passesFilter(reader.order, row)) ?? (listed[0] as Recipient);
      const reports = isSkippedAtReading(result) ? [] : (this.#reports.get(`${status.id} ${result.target}`) ?? []);
      this.#delivery(order.message, result.target).rows.push({
        name: `${result.target} in "${status.id}"`,
        // A resend keeps the night hours.
        order: { ...order, night: reader.order.night },
        priority: (order.priorityColumn && recipient.lane) || (order.priority ?? 'bulk'),
        recipient,
        offsetMinutes: recipient.offsetMinutes,
        listed,
        start: startSpan(launch, recipient.offsetMinutes, earlierRuns),
        result: upToDate || result.outcome !== 'pending' ? result : undefined,
        settledByMs: reports[0]?.atMs ?? this.#endedByMs(status),
        reports,
        campaign,
      });
    }
  }

  #endedByMs({ id }: CampaignStatus): number {
    const rest = this.evidence.rests.find(({ campaigns }) =>
      campaigns.some((one) => one.id === id && one.pending === 0),
    );
    return rest?.atMs ?? this.last.atMs;
  }

  #addSingles(): void {
    const { submissions, readings } = this.evidence;
    const ids = new Set<string>();
    for (const submission of submissions) {
      const { order, call } = submission;
      if (!this.doubts.mayHaveTakenEffect(call)) continue;
      const id = this.doubts.tookEffect(call) ? call.answer?.id : undefined;
      // Of two calls at once with one key, the options are those of the one that was no repeat.
      const storedIt = ({ call: other }: Submission) =>
        other.answer?.id === id && !other.answer?.repeat && other.fromMs <= call.toMs && this.doubts.tookEffect(other);
      if (id !== undefined && (ids.has(id) || (call.answer?.repeat && submissions.some(storedIt)))) continue;
      if (id !== undefined) ids.add(id);
      const { rows } = this.#delivery(order.message, order.target);
      // A repeat leads to what an earlier call stored, even if that call never said so.
      const earlier = call.answer?.repeat && id !== undefined ? rows.find(({ result }) => !result) : undefined;
      if (earlier) rows.splice(rows.indexOf(earlier), 1);
      const reading =
        id === undefined ? undefined : readings.findLast(({ singles, atMs }) => atMs >= call.toMs && singles.get(id));
      const result = id === undefined ? undefined : reading?.singles.get(id);
      const reports = (this.#reports.get(`${id} `) ?? []).filter(({ atMs }) => atMs >= call.fromMs);
      rows.push({
        name: `${order.message} to ${order.target}${id ? ` (${id})` : ''}`,
        order,
        priority: order.priority,
        recipient: unlisted(order),
        listed: [unlisted(order)],
        offsetMinutes: 0,
        start: { fromMs: earlier?.start.fromMs ?? call.fromMs, toMs: call.toMs },
        result: reading === this.last || result?.outcome !== 'pending' ? result : undefined,
        settledByMs: reports[0]?.atMs ?? reading?.atMs ?? this.last.atMs,
        reports,
        submission: earlier?.submission ?? submission,
        id,
      });
    }
  }
}
