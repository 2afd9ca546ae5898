// User ids that are absent, ambiguous or damaged do no harm until people must be found by them, and then stop a campaign.
import { invalid } from '../../contract/errors.js';
import { unfinishedStates } from '../../contract/states.js';
import { areUnsure, type IdDamage, type UnsureUserIds, type UserIds, userIdWords } from '../../contract/user-ids.js';
import { listCampaigns, readSpec } from '../../store/campaigns/campaigns.js';
import { hasUserSuppressions } from '../../store/people/suppressions.js';
import type { Scope } from '../../store/scope.js';

const repairs: Record<IdDamage, string> = {
  rounded: 'Export the ids as text',
  undecodable: "Give the file's `encoding`",
  'not-text': 'Export the ids as text',
  'too-long': 'Export shorter ids',
};

/** The ways on that are open to the caller. */
interface Ways {
  mayName?: boolean;
  mayHaveNone?: boolean;
}

function waysOn(userIds: UnsureUserIds, { mayName = true, mayHaveNone = true }: Ways): string {
  const naming = 'their column with `idColumn: NAME`';
  const first = userIds.kind === 'damaged' ? `${repairs[userIds.damage]}, or name ${naming}` : `Name ${naming}`;
  const ways = [mayName && first, mayHaveNone && 'To go by targets alone, give `idColumn: none`'];
  return ways.filter(Boolean).join('. ');
}

/** `what` says what cannot be done without them. */
export const unsureIdsError = (what: string, userIds: UnsureUserIds, ways: Ways = {}): Error =>
  invalid(`${what}, since this audience's user ids are ${userIdWords(userIds)}. ${waysOn(userIds, ways)}`, {
    option: 'idColumn',
  });

/** Throws if an opt-out by user id covers the category, and could miss its person among these user ids. */
export async function checkOptOutsReach(
  scope: Scope,
  { userIds, category }: { userIds: UserIds; category?: string },
  ways?: Ways,
): Promise<void> {
  if (areUnsure(userIds) && (await hasUserSuppressions(scope, category)))
    throw unsureIdsError('The opt-outs by user id cannot be checked', userIds, ways);
}

/** A list with no user ids is ordinary. One that has them, and cannot use them, is likely a slip. */
export const areUnusable = (userIds: UserIds): userIds is UnsureUserIds =>
  userIds.kind === 'ambiguous' || userIds.kind === 'damaged';

/** For a campaign that a frequency cap covers. Throws if its messages could be counted against the wrong people. */
export function checkCapsReach(userIds: UserIds): void {
  if (areUnusable(userIds)) throw unsureIdsError('The frequency caps cannot be kept', userIds);
}

export const laterOptOutWarnings = (userIds: UserIds): string[] =>
  areUnusable(userIds)
    ? [
        `A later opt-out by user id could miss its person: user ids are ${userIdWords(userIds)}. ${waysOn(userIds, {})}.`,
      ]
    : [];

interface OutOfReach {
  name: string;
  userIds: UserIds;
}

const maxCampaignsLookedAt = 1000;

/** The unfinished campaigns that an opt-out of this category covers, and in which a user id may not find its person. */
export async function campaignsOutOfReach(scope: Scope, category: string | undefined): Promise<OutOfReach[]> {
  const unfinished = await listCampaigns(scope.db.sql, scope, {
    states: unfinishedStates,
    limit: maxCampaignsLookedAt,
  });
  const found: OutOfReach[] = [];
  for (const { id, name, header } of unfinished) {
    if (header.dryRun || (category !== undefined && header.category !== category)) continue;
    const { userIds } = await readSpec(scope, id);
    if (userIds.kind !== 'column') found.push({ name, userIds });
  }
  return found;
}

export const outOfReachWords = ({ name, userIds }: OutOfReach): string =>
  `The unfinished campaign "${name}" may still send to them (user ids: ${userIdWords(userIds)}). Opt out their tokens too, or cancel it.`;
