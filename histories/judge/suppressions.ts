// Who had opted out, as docs/on-call.md gives it.
import type { Change } from './doubts.js';
import type { Request } from './evidence.js';
import type { Campaign, Facts, Row } from './facts.js';

/** A resend has the category of the campaign whose rows it takes. */
function categoryOf(facts: Facts, { launch: { order } }: Campaign): string | undefined {
  const { to } = order;
  const source = 'campaign' in to ? facts.campaigns.find(({ status }) => status.id === to.campaign) : undefined;
  return order.category ?? (source && categoryOf(facts, source));
}

/** The changes to each suppression that would cover the row. Every row has a user id as well as its target. */
function coveringChanges(facts: Facts, { campaign, submission }: Row, target: string): Change<boolean>[][] {
  const own = campaign ? categoryOf(facts, campaign) : submission?.order.category;
  if (!campaign && own === undefined) return [];
  const theirs = facts.evidence.suppressions.filter(({ tokens }) => tokens.includes(target));
  return [undefined, own].flatMap((category) =>
    [false, true].map((byUserId) =>
      theirs
        .filter((one) => one.category === category && one.byUserId === byUserId)
        .map(({ suppressed, call }) => ({ value: suppressed, call })),
    ),
  );
}

export const wasSuppressed = (row: Row, request: Request, facts: Facts): boolean =>
  coveringChanges(facts, row, request.target).some((changes) =>
    facts.doubts.possibleValues(false, changes, request).every(Boolean),
  );

/** Whether a suppression can have been in force at some time between the row's start and its end. */
export function mayHaveBeenSuppressed(row: Row, target: string, facts: Facts): boolean {
  const { doubts, evidence } = facts;
  const knownByMs = row.start.fromMs - evidence.terms.leaseMs;
  return coveringChanges(facts, row, target).some((changes) =>
    changes.some(
      (added) =>
        added.value &&
        added.call.fromMs <= row.settledByMs &&
        !changes.some(
          ({ value, call }) =>
            !value && doubts.tookEffect(call) && call.fromMs > added.call.toMs && call.toMs < knownByMs,
        ),
    ),
  );
}
