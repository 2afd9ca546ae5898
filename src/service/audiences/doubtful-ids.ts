// User ids that may not be the real ones. They do no harm until they must be matched, and then stop a campaign.

import { listNames } from '../../audience/columns/names.js';
import { replacementCharacter } from '../../audience/formats/text.js';
import type { FileColumns } from '../../audience/index.js';
import { invalid } from '../../contract/errors.js';
import { isRoundedBySpreadsheet } from '../../message/user-id.js';
import type { CampaignSpec } from '../../store/campaigns/campaigns.js';
import { readSuppressionState } from '../../store/people/suppressions.js';
import type { Scope } from '../../store/scope.js';

const fromTheFile = ', in a new campaign to that file';

/** Why this id can match nothing, in words that follow its row's place. */
export function doubtAboutId(id: string): string | undefined {
  if (id.includes(replacementCharacter)) return "has a user id that could not be decoded. Give the file's `encoding`";
  if (isRoundedBySpreadsheet(id)) return 'has a user id that a spreadsheet has rounded. Export the ids as text';
  return undefined;
}

/** A device's `id` and its `user_id` may both count from 1. */
export function doubtAboutColumns(files: readonly string[], columns: readonly FileColumns[] = []): string | undefined {
  for (const [file, { id }] of columns.entries())
    if (id.length > 1)
      return `${files[file]} has ids in ${listNames(id)}. Name the column of user ids with \`idColumn\``;
  return undefined;
}

/** A campaign's stored rows cannot be read again in another way. */
export const doubtAboutStored = ({ idDoubt }: CampaignSpec): string | undefined =>
  idDoubt && (idDoubt.endsWith(fromTheFile) ? idDoubt : idDoubt + fromTheFile);

/** Throws if the project has opt-outs, and otherwise returns the warnings for the first that it gets. */
export async function checkIdsForOptOuts(scope: Scope, idDoubt: string | undefined): Promise<string[]> {
  if (idDoubt === undefined) return [];
  if ((await readSuppressionState(scope)).total > 0)
    throw invalid(`This audience cannot be checked against the opt-outs: ${idDoubt}`);
  return [`An opt-out by user id that is added later could miss its person: ${idDoubt}.`];
}
