// Wherever an audience comes from, it leaves here as batches of recipients.
import { type Audience, narrow, type ReadOptions, readAudience } from '../../audience/index.js';
import { invalid } from '../../contract/errors.js';
import { oneOf, optional } from '../../contract/values.js';
import type { Recipient, Target } from '../../message/recipient.js';
import { findAudience } from '../../store/audiences.js';
import { readSpec } from '../../store/campaigns.js';
import { readBlocks } from '../../store/results.js';
import type { Row } from '../../store/rows.js';
import { outcomes } from '../../store/schema.js';
import type { Scope } from '../../store/scope.js';
import { findCampaign } from '../campaigns/control.js';
import { withResults } from '../campaigns/results.js';
import type { CheckedRequest } from '../request.js';

/** What makes two rows the same recipient. An installation ID names one device in either field. */
export const identityOf = ({ kind, target }: Target) =>
  kind === 'token' || kind === 'fid' ? target : `${kind} ${target}`;

/** In a saved row, stands for its target, which is stored once. No value is ever read as empty. */
export const sameAsTarget = '';

/** What the user should know of it is added to `warnings` as it is read. */
export async function openSource(scope: Scope, order: CheckedRequest, warnings: string[]): Promise<Audience> {
  const { to, template, where } = order;
  const options = {
    column: order.column,
    idColumn: order.idColumn,
    keep: [...new Set([...(template?.columns ?? []), ...(where?.columns ?? [])])],
    require: where?.columns,
    roles: {
      locale: template?.localised ? (order.localeColumn ?? true) : undefined,
      zone: order.zones ? (order.zoneColumn ?? true) : undefined,
      priority: order.priorityColumn,
    },
    messages: !template,
  } satisfies ReadOptions;

  if (!to) {
    const own = template?.target ? [{ ...template.target, file: 0, row: 1 }] : [];
    return {
      files: ['message'],
      batches: (async function* () {
        yield own;
      })(),
    };
  }
  if ('saved' in to) {
    if (!template) throw invalid('A saved audience needs a message');
    const { id, summary } = await findAudience(scope, to.saved);
    const rows = savedRows(scope, id, 'duplicate' in summary.skipped);
    return { files: summary.files, batches: reread(rows, options, `The saved audience "${to.saved}"`) };
  }
  if ('campaign' in to) {
    const wanted = to.outcomes.map((outcome) => optional('outcome', outcome, oneOf(outcomes)));
    const earlier = await findCampaign(scope, to.campaign);
    const { files, message } = await readSpec(scope, earlier.id);
    if (!template && message !== undefined) throw invalid('A message is needed');
    const chosen = (async function* () {
      let leftOut = 0;
      for await (const page of withResults(scope, earlier)) {
        const matching = page.filter(([, { outcome }]) => outcome !== 'pending' && wanted.includes(outcome));
        const safe = matching.filter(
          ([, { outcome, maybeSent }]) => outcome === 'accepted' || !maybeSent || to.includeMaybeSent,
        );
        leftOut += matching.length - safe.length;
        yield safe.map(([row]) => (template ? { ...row, message: undefined } : row));
      }
      if (leftOut > 0)
        warnings.push(`${leftOut} rows that may have been sent are left out. --include-maybe-sent takes them too.`);
    })();
    return {
      files,
      batches: reread(chosen, options, `The campaign "${to.campaign}", which kept only what its message used,`),
    };
  }
  return readAudience(to, options);
}

/** Duplicates come last and unmarked, since a filter may drop the rows that they repeat. */
async function* savedRows(scope: Scope, audience: number, hasDuplicates: boolean): AsyncGenerator<Row[]> {
  const isDuplicate = ({ skip }: Row) => skip === 'duplicate';
  for await (const page of readBlocks(scope, audience))
    yield page.flatMap(({ rows }) => rows).filter((row) => !isDuplicate(row));
  for await (const page of hasDuplicates ? readBlocks(scope, audience, 'duplicate') : [])
    yield page.flatMap(({ rows }) => rows.filter(isDuplicate).map((row) => ({ ...row, skip: undefined })));
}

/** Stored rows, as reading their files with these options would have given them. */
async function* reread(pages: AsyncIterable<Row[]>, options: ReadOptions, what: string): AsyncGenerator<Recipient[]> {
  const { roles = {} } = options;
  const unseen = new Map((options.require ?? []).map((column) => [column, column]));
  for (const [role, column] of Object.entries(roles)) if (typeof column === 'string') unseen.set(`$${role}`, column);
  let any = false;
  for await (const rows of pages) {
    for (const { fields, target } of rows)
      for (const name in fields) if (fields[name] === sameAsTarget) fields[name] = target;
    const recipients = narrow(rows, options);
    for (const [index, recipient] of recipients.entries()) {
      const { fields, zone } = rows[index] ?? {};
      if (roles.locale === true && fields?.$locale) recipient.fields = { ...recipient.fields, $locale: fields.$locale };
      if (roles.zone === true && (zone ?? fields?.$zone))
        recipient.fields = { ...recipient.fields, $zone: zone ?? fields?.$zone };
      for (const key of unseen.keys()) if (recipient.fields?.[key] !== undefined) unseen.delete(key);
      any = true;
    }
    yield recipients;
  }
  if (any && unseen.size > 0) throw invalid(`${what} has no column "${[...unseen.values()][0]}" with a value in it`);
}
