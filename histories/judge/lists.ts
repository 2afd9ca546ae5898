// The rows of a list: what names each, and which of a device's rows is sent to.
import type { CampaignOrder, Recipient } from './orders.js';

const installationIdChars = 22;

export const isInstallationId = (target: string): boolean => /^[c-f]T[\w-]{20}$/.test(target);

/** The installation ID that a token begins with. */
export const installationOf = (target: string): string | undefined =>
  target[installationIdChars] === ':' ? target.slice(0, installationIdChars) : undefined;

type Named = Pick<Recipient, 'target' | 'userId'>;

/** An email address matches in any case. */
export const isUserIdOf = ({ userId }: Named, name: string): boolean => userId?.toLowerCase() === name.toLowerCase();

/** Whether this is the recipient's user id, or its device's token or installation ID. */
export const isNameOf = (recipient: Named, name: string): boolean =>
  name === recipient.target ||
  name === installationOf(recipient.target) ||
  installationOf(name) === recipient.target ||
  isUserIdOf(recipient, name);

export function byTarget<T extends { target: string }>(rows: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const row of rows) groups.set(row.target, [...(groups.get(row.target) ?? []), row]);
  return groups;
}

export const passesFilter = ({ onlyPlan }: CampaignOrder, { plan }: Recipient): boolean => (onlyPlan ?? plan) === plan;

/** The reasons for which a row is skipped as the list is read. */
export const readingSkips = ['filtered', 'excluded', 'duplicate'];
export const isSkippedAtReading = ({ reason }: { reason?: string }): boolean => readingSkips.includes(reason ?? '');
