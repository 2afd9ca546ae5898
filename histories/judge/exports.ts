// Results say whose each row is and what it got, and read alike at any time and through any interface.
import { erasureOf, mayBeErased } from './erasure.js';
import type { Call } from './evidence.js';
import type { Check, Delivery, Facts, Row } from './facts.js';
import { byTarget } from './lists.js';
import type { RowResult, SingleRecord } from './readings.js';
import { dayMs } from './schedule.js';

export const resultsNameTheirPeople: Check = {
  promise: 'A result has the user id of its row',
  *breaches({ campaigns }) {
    for (const { status, results, listed } of campaigns)
      for (const { target, userId, erased } of results)
        if (erased ? userId !== undefined : listed.get(target)?.every((row) => row.userId !== userId))
          yield { detail: `${target} is ${userId ?? 'nobody'}'s in "${status.id}"` };
  },
};

const fields = ['outcome', 'messageId', 'attempts', 'maybeSent', 'campaign', 'version'] as const;

function hasItsVersion({ campaign }: Row, result: RowResult, { allRequests }: Delivery, { evidence }: Facts): boolean {
  const { outcome, maybeSent, messageId, version } = result;
  if (outcome !== 'accepted' && !maybeSent) return version === undefined;
  const family = (campaign?.corrects ?? campaign)?.status.id;
  const amendments = evidence.amendments.filter((one) => one.campaign === family);
  const isInOrder = amendments.every(
    ({ call }, at) => call.answer && (amendments[at - 1]?.call.toMs ?? 0) < call.fromMs,
  );
  const names = [undefined, ...amendments.map((one) => one.version).filter((name, at, all) => name !== all[at - 1])];
  if (version === undefined || version > amendments.length) return false;
  if (outcome !== 'accepted' || !isInOrder || evidence.forgotten.length > 0) return true;
  return allRequests.some((one) => one.body.includes(`${messageId}"`) && one.version === names[version]);
}

export const resultsSayWhatWasSent: Check = {
  promise: 'A result has its campaign, the version that it got, and the time of its last attempt',
  *breaches(facts) {
    const { storeTripMs } = facts.evidence.terms;
    for (const delivery of facts.deliveries)
      for (const row of delivery.rows) {
        const { name, campaign, result } = row;
        if (!result || result.outcome === 'pending') continue;
        const sentAtMs = Date.parse(result.sentAt ?? '');
        const isThen = ({ atMs }: { atMs: number }) => Math.abs(atMs - sentAtMs - 500) <= 500 + storeTripMs;
        const attempts = delivery.allRequests.filter(({ body }) => body.includes(result.messageId ?? ''));
        if (result.attempts > 0 && !attempts.some(isThen))
          yield { detail: `${name} was last tried at ${result.sentAt}`, requests: delivery.allRequests };
        const own = result as RowResult;
        if (campaign && (own.campaign !== campaign.status.id || !hasItsVersion(row, own, delivery, facts)))
          yield { detail: `${name} has version ${own.version} of "${own.campaign}"`, requests: delivery.allRequests };
      }
  },
};

export const exportsAgree: Check = {
  promise: 'An export has the rows that were asked for, with their results',
  *breaches({ evidence, campaigns }) {
    if (evidence.forgotten.length > 0) return;
    for (const { campaign, outcomes, call } of evidence.exports) {
      const { status, results = [] } = campaigns.find((one) => one.status.id === campaign) ?? {};
      if (!call.answer || !status || results.length === 0) continue;
      const asked = `the export of "${campaign}" at @${call.fromMs}`;
      const wanted = results.filter(({ outcome }) => outcomes?.some((one) => one === outcome) ?? true);
      const finals = byTarget(wanted);
      for (const exported of call.answer) {
        const { target, outcome, userId } = exported;
        if (target === '' && wanted.some(({ erased }) => erased)) continue;
        const isSame = finals
          .get(target)
          ?.some(
            (row) =>
              (row.erased || row.userId === userId) &&
              (outcome === 'pending' || fields.every((name) => row[name] === exported[name])),
          );
        if (!isSame) yield { detail: `${asked} has ${target}, of ${userId}, as ${outcome}` };
      }
      const hadEnded = evidence.rests.some(
        ({ atMs, campaigns }) =>
          atMs <= call.fromMs && campaigns.some(({ id, pending }) => id === campaign && pending === 0),
      );
      if ((hadEnded || !outcomes) && call.answer.length !== wanted.length)
        yield { detail: `${asked} has ${call.answer.length} rows, and not ${wanted.length}` };
    }
  },
};

function fits(record: SingleRecord, row: Row, call: Call, facts: Facts): boolean {
  const { result, submission, start, settledByMs } = row;
  const { target = '', userId, category } = submission?.order ?? {};
  const { storeTripMs } = facts.evidence.terms;
  const endedAtMs = Date.parse(record.endedAt);
  const isTheirs = record.target
    ? record.target === target.replace('topic:', '') &&
      record.userId === userId &&
      record.category === category &&
      (erasureOf(row, facts)?.call.toMs ?? call.fromMs) >= call.fromMs
    : record.userId === undefined && mayBeErased(target, facts, call.toMs);
  const isAlike = (['outcome', 'messageId', 'maybeSent'] as const).every(
    (name) => (result ?? record)[name] === record[name],
  );
  return isTheirs && isAlike && endedAtMs >= start.fromMs - storeTripMs && endedAtMs <= settledByMs + storeTripMs;
}

export const singleExportsAgree: Check = {
  promise: 'An export of single sends has each that has ended since the time given, once, with its person',
  *breaches(facts) {
    const { singleExports, forgotten } = facts.evidence;
    if (forgotten.length > 0) return;
    const rows = [...facts.deliveries].flatMap(({ rows }) => rows.filter(({ id }) => id !== undefined));
    const records = singleExports.flatMap(({ call }) => call.answer ?? []);
    const endsMs = new Map(records.map(({ id, endedAt }) => [id, Date.parse(endedAt)]));
    for (const { sinceMs = 0, call } of singleExports) {
      if (!call.answer) continue;
      for (const row of rows) {
        const own = call.answer.filter(({ id }) => id === row.id);
        const isSince = (endsMs.get(row.id as string) ?? row.start.fromMs) >= sinceMs;
        const isDue = isSince && row.settledByMs < call.fromMs && call.toMs - row.start.fromMs < dayMs;
        if (
          own.length < Number(isDue) ||
          own.length > Number(isSince) ||
          !own.every((one) => fits(one, row, call, facts))
        )
          yield { detail: `the export at @${call.fromMs} has ${JSON.stringify(own)} for ${row.name}` };
      }
    }
  },
};
