// Who had opted out, as docs/on-call.md gives it.
import type { Bounds, Change } from './doubts.js';
import type { Request, Span } from './evidence.js';
import type { Campaign, Facts, Row } from './facts.js';
import { isNameOf } from './lists.js';
import type { Recipient } from './orders.js';

/** A resend has the category of the campaign whose rows it takes. */
export function categoryOf(facts: Facts, { launch: { order } }: Campaign): string | undefined {
  const { to } = order;
  const source = 'campaign' in to ? facts.campaigns.find(({ status }) => status.id === to.campaign) : undefined;
  return order.category ?? (source && categoryOf(facts, source));
}

/** The changes to each opt-out that covers this category and has a chosen name. */
function changesTo({ evidence }: Facts, category: string | undefined, isChosen: (name: string, by: string) => boolean) {
  const byOptOut = new Map<string, Change<boolean>[]>();
  for (const { names, by, category: covered, suppressed, call } of evidence.suppressions) {
    if (covered !== undefined && covered !== category) continue;
    for (const name of names.filter((one) => isChosen(one, by))) {
      const key = `${covered} ${name}`;
      byOptOut.set(key, [...(byOptOut.get(key) ?? []), { value: suppressed, call }]);
    }
  }
  return [...byOptOut.values()];
}

const changesFor = (facts: Facts, category: string | undefined, rows: Recipient[]) =>
  changesTo(facts, category, (name) => rows.some((row) => isNameOf(row, name)));

/** A single send with no category always goes. */
function changesCovering(facts: Facts, { campaign, submission, listed }: Row): Change<boolean>[][] {
  const category = campaign ? categoryOf(facts, campaign) : submission?.order.category;
  return campaign || category !== undefined ? changesFor(facts, category, listed) : [];
}

function boundsDuring(span: Span, optOuts: Change<boolean>[][], { doubts }: Facts): Bounds {
  const values = optOuts.map((changes) => doubts.valuesDuring(false, changes, span));
  return { surely: values.some((some) => some.every(Boolean)), maybe: values.some((some) => some.includes(true)) };
}

/** Any of a device's rows may opt it out. */
export const optOutsDuring = (span: Span, rows: Recipient[], category: string | undefined, facts: Facts): Bounds =>
  boundsDuring(span, changesFor(facts, category, rows), facts);

export const userOptOutsDuring = (span: Span, category: string | undefined, facts: Facts): Bounds =>
  boundsDuring(
    span,
    changesTo(facts, category, (_, by) => by === 'user id'),
    facts,
  );

export const wasSuppressed = (row: Row, request: Request, facts: Facts): boolean =>
  changesCovering(facts, row).some((changes) => facts.doubts.possibleValues(false, changes, request).every(Boolean));

/** Whether an opt-out can have been in force when the row's turn came. That was just before its end was told. */
export function mayHaveBeenSuppressed(row: Row, facts: Facts): boolean {
  const { silences, forgotten, terms } = facts.evidence;
  const isTimely =
    row.reports.length > 0 && [...silences, ...forgotten].every(({ fromMs }) => fromMs > row.settledByMs);
  const fromMs = isTimely
    ? row.settledByMs - 3 * terms.renewMs - 2 * terms.maxUnrecordedMs - 8 * terms.storeTripMs
    : row.start.fromMs - terms.leaseMs;
  const span = { fromMs, toMs: row.settledByMs };
  return boundsDuring(span, changesCovering(facts, row), facts).maybe;
}

/** Whether this name had an opt-out of exactly this category throughout this time. */
export function optOutOf(name: string, category: string | undefined, span: Span, facts: Facts): Bounds {
  const changes = facts.evidence.suppressions
    .filter((one) => one.category === category && one.names.includes(name))
    .map(({ suppressed, call }) => ({ value: suppressed, call }));
  return boundsDuring(span, [changes], facts);
}
