// Categories are free text, so a slip in one would part an opt-out from the campaigns that it was meant for.
import { distance } from 'fastest-levenshtein';
import { invalid } from '../../contract/errors.js';
import { listCampaigns } from '../../store/campaigns/campaigns.js';
import { readCaps } from '../../store/caps/caps.js';
import { suppressedCategories } from '../../store/people/suppressions.js';
import type { Scope } from '../../store/scope.js';

const campaignsLookedAt = 1000;

async function campaignCategories(scope: Scope): Promise<string[]> {
  const campaigns = await listCampaigns(scope.db.sql, scope, { limit: campaignsLookedAt });
  return campaigns.flatMap(({ header }) => header.category ?? []);
}

/** Those of the opt-outs, of the caps and of the latest campaigns, in alphabetical order. */
export async function categoriesInUse(scope: Scope): Promise<string[]> {
  const capped = (await readCaps(scope.db.sql, scope)).flatMap(({ category }) => category ?? []);
  return [...new Set([...(await suppressedCategories(scope)), ...capped, ...(await campaignCategories(scope))])].sort();
}

function slipIn(category: string, what: string): string | undefined {
  if (/[,;]/.test(category)) return `looks like several. Add the ${what} to one at a time`;
  return /^(everything|all|any)$/.test(category)
    ? 'would be the name of one. To cover everything, give none'
    : undefined;
}

/** Throws for an opt-out's or a cap's category that was hardly meant as one name, unless a campaign has it. */
export async function checkCategory(scope: Scope, category: string, what = 'opt-out'): Promise<void> {
  const slip = slipIn(category, what);
  if (slip && !(await campaignCategories(scope)).includes(category))
    throw invalid(`category: ${JSON.stringify(category)} ${slip}`, { option: 'category' });
}

const lettersOf = (category: string) => category.replace(/[\s_.-]+/g, '');

function areClose(one: string, other: string): boolean {
  const [a, b] = [lettersOf(one), lettersOf(other)];
  return distance(a, b) <= (Math.min(a.length, b.length) > 4 ? 2 : 1);
}

/** For a category that is new, and close to one in use. */
export async function similarCategoryWarnings(
  scope: Scope,
  category: string | undefined,
  what = 'An opt-out',
): Promise<string[]> {
  if (category === undefined) return [];
  const inUse = await categoriesInUse(scope);
  const similar = inUse.includes(category) ? undefined : inUse.find((other) => areClose(category, other));
  if (similar === undefined) return [];
  const [fresh, known] = [category, similar].map((name) => JSON.stringify(name));
  return [`The category ${fresh} is new, and ${known} is in use. ${what} of one does not cover the other.`];
}
