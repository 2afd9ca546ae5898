// "Correcting a message", in docs/on-call.md.
import { holdIfLarge } from './approvals.js';
import { newRow } from './launching.js';
import {
  type Campaign,
  hasEnded,
  isPending,
  type Model,
  mayHaveArrived,
  named,
  pendingIn,
  Refusal,
  type Row,
  Unsure,
} from './state.js';

export interface Amendment {
  campaign: string;
  version?: string;
  replaceSent?: boolean;
  ifVersion?: number;
}

/** A recipient's rows in a campaign and then in each of its corrections. */
const historyOf = (family: readonly Campaign[], { number }: Row) =>
  family.flatMap(({ rows }) => rows.filter((row) => row.number === number));

function shownAfter(history: readonly Row[], version: string | undefined) {
  const last = history.findLast(mayHaveArrived);
  if (last?.owner.kind !== 'campaign') return 'nothing';
  const { versions, corrects, order } = last.owner;
  if (versions[last.version ?? 0] !== version) return 'maybe another';
  if (last.outcome === 'accepted') return 'this one';
  return corrects && !order.atMostOnce ? 'maybe another' : 'maybe this one';
}

/** For a correction's row, whose message has been changed back to the one that its recipient has. */
export function isUpToDate(model: Model, row: Row): boolean {
  const { owner } = row;
  if (owner.kind !== 'campaign' || !owner.corrects || row.maybeSent) return false;
  const earlier = [owner.corrects, ...model.correctionsOf(owner.corrects)].filter(
    ({ number }) => number < owner.number,
  );
  return shownAfter(historyOf(earlier, row), owner.versions.at(-1)) === 'this one';
}

function rowsToCorrect(family: [Campaign, ...Campaign[]], version: string | undefined): Row[] {
  const [{ rows, order }] = family;
  const isOnItsWay = (row: Row) => isPending(row) && !(row.inDoubt && order.atMostOnce);
  return rows.filter((row) => {
    const history = historyOf(family, row);
    return !history.some(isOnItsWay) && shownAfter(history, version) === 'maybe another';
  });
}

export function planAmendment(model: Model, { campaign: name, version, replaceSent, ifVersion }: Amendment) {
  const campaign = named(model, name);
  if (campaign.corrects) throw new Refusal('conflict');
  const family: [Campaign, ...Campaign[]] = [campaign, ...model.correctionsOf(campaign)];
  const inForce = campaign.versions.length - 1;
  const unchanged = campaign.versions[inForce] === version;
  const unsent = family.reduce((sum, one) => sum + pendingIn(one), 0);
  const isOutdated = (ifVersion ?? inForce) !== inForce && !unchanged;
  const hasNobodyLeft = unsent === 0 && !replaceSent && !unchanged;
  // The manual does not say when a campaign with no recipients expires.
  if (replaceSent && campaign.order.expiresMs && campaign.recipients === 0) throw new Unsure();
  const cannotReplace = campaign.order.dryRun || model.nowMs >= campaign.deadlineMs;
  if (isOutdated || hasNobodyLeft || (replaceSent && cannotReplace)) throw new Refusal('conflict');
  const toCorrect = replaceSent ? rowsToCorrect(family, version) : [];
  return { family, toCorrect, plan: { version: inForce, unchanged, unsent, toReplace: toCorrect.length } };
}

function startCorrection(model: Model, campaign: Campaign, rows: readonly Row[]): Campaign {
  const { nowMs } = model;
  const correction: Campaign = {
    ...campaign,
    ...{ interrupted: undefined, pausedOnApproval: undefined, neverApproved: undefined, cancelledAtMs: undefined },
    planRead: undefined,
    ...{ id: undefined, state: 'running', createdAtMs: nowMs, takenUpAtMs: nowMs, startsAtMs: nowMs },
    name: `${campaign.name}-correction-${model.correctionsOf(campaign).length + 1}`,
    number: model.campaigns.length + 1,
    corrects: campaign,
    original: campaign.original ?? campaign,
    versions: [...campaign.versions],
    recipients: rows.length,
  };
  correction.rows = rows.map(({ recipient, number, erased, userIds, deadlineMs }) =>
    newRow(correction, { recipient, number, erased, userIds, outcome: 'pending' }, nowMs, deadlineMs),
  );
  model.campaigns.push(correction);
  holdIfLarge(model, correction);
  return correction;
}

/** Returns the correction that its caller is told of. */
export function amend(model: Model, amendment: Amendment): Campaign | undefined {
  const { family, toCorrect, plan } = planAmendment(model, amendment);
  const [campaign] = family;
  if (campaign.rows.length === 0) throw new Unsure();
  for (const one of plan.unchanged ? [] : family.filter((member) => member === campaign || !hasEnded(member))) {
    one.versions.push(amendment.version);
    holdIfLarge(model, one);
  }
  if (!amendment.replaceSent) return undefined;
  if (toCorrect.length > 0) startCorrection(model, campaign, toCorrect);
  const corrections = model.correctionsOf(campaign);
  for (const one of corrections) if (one.interrupted) Object.assign(one, { state: 'running', interrupted: undefined });
  return corrections.findLast((one) => pendingIn(one) > 0);
}
