// The message as one real row would get it. The server fills it in, so it is exactly what that row is sent.

import type { CampaignPlan, SampleRow } from '../../src/contract/drafts.js';
import type { Api as Operations } from '../../src/contract/rest/api.js';
import type { WireMessage } from '../../src/contract/wire-message.js';
import { plain } from '../../src/report/format.js';
import type { Api } from '../api.js';
import { withUploads } from '../audiences/uploads.js';
import { inPageWords } from '../ui/words.js';
import { type Composition, hasAudience, messageOf, requestOf } from './composition.js';

export interface Sample {
  message: WireMessage;
  /** Absent when the values come from no audience. */
  row?: SampleRow;
}

/** Names that no audience's own column is likely to have. */
const column = 'pushpace target';
const localeColumn = 'pushpace locale';

/** A plan sends nothing, and that of a dry run is compared with no earlier campaign. */
async function filledIn(call: Operations, message: unknown, values: SampleRow['values'], locale?: string) {
  const rows = [{ ...values, [column]: 'a-stand-in-for-a-token', [localeColumn]: locale }];
  const named = { column, localeColumn: locale && localeColumn };
  const { sample, missing } = await call.plan({ message, to: { rows }, ...named, dryRun: true });
  return { sample, lacks: plain(Object.keys(missing).join('”, “')) };
}

export const sampleOf = ({ sample, sampleRow }: CampaignPlan): Sample | undefined =>
  sample && { message: sample, row: sampleRow };

/** For the audience's first row. With no audience yet, it is the message with no values. */
export async function readSample(api: Api, composition: Composition): Promise<Sample> {
  if (!hasAudience(composition)) {
    const { sample, lacks } = await filledIn(api.call, messageOf(composition), {});
    if (sample) return { message: sample };
    throw new Error(`The message needs a row's “${lacks}”. Choose the audience first.`);
  }
  const plan = await withUploads(api, async (upload) =>
    api.call.plan({ ...(await requestOf(composition, upload)), dryRun: true }),
  );
  const sample = sampleOf(plan);
  if (sample) return sample;
  throw new Error(inPageWords(plain(plan.warnings[0] ?? 'No row of the audience can be sent to.')));
}

/** The same row's values in another of the message's locales. */
export async function inLocale(call: Operations, message: unknown, { row }: Sample, locale: string): Promise<Sample> {
  const { sample, lacks } = await filledIn(call, message, row?.values ?? {}, locale);
  if (sample) return { message: sample, row: row && { ...row, locale } };
  throw new Error(`The text for ${plain(locale)} needs “${lacks}”, which this row lacks.`);
}
