// Where a person may be named outside their own rows: in results, beside shared devices, in campaigns and in events.
import type { Target } from '../../contract/states.js';
import type { UserIds } from '../../contract/user-ids.js';
import { type CampaignSpec, readSpec } from '../campaigns/campaigns.js';
import { breathe, slices } from '../database.js';
import type { WebhookEvent } from '../fleet/webhook-outbox.js';
import { pack, unpack } from '../rows/pack.js';
import type { Result } from '../rows/row.js';
import { type Scope, withLaunchLock } from '../scope.js';
import type { BlockRows, Found, Rows } from './find.js';
import { type People, withoutDetails } from './people.js';

const blocksPerRead = 100;
const rowsPerPage = 100;

const slotsByBlock = (rows: readonly Rows[]) => new Map(rows.map(({ block, slots }) => [block, new Set(slots)]));

async function eraseDetailsOf({ db }: Scope, campaign: number, found: readonly Rows[]): Promise<void> {
  for (const some of slices(found, blocksPerRead)) {
    const theirs = slotsByBlock(some);
    const withDetails = await db.sql
      .selectFrom('results')
      .select(['id', 'block', 'payload'])
      .where('campaign', '=', campaign)
      .where('block', 'in', [...theirs.keys()])
      .where(({ or, eb }) => or([eb('payload', 'like', '%"detail"%'), eb('payload', 'like', '%"body"%')]))
      .execute();
    const hasTheirs = (block: number, { slot, detail, body }: Result) =>
      theirs.get(block)?.has(slot) && (detail ?? body) !== undefined;
    const ids = withDetails.flatMap(({ id, block, payload }) =>
      unpack<Result>(payload).some((result) => hasTheirs(block, result)) ? id : [],
    );
    await breathe();
    for (const page of slices(ids, rowsPerPage)) {
      await db.tidy(async (trx) => {
        const records = trx.selectFrom('results').select(['id', 'block', 'payload']).where('id', 'in', page);
        for (const { id, block, payload } of await records.execute()) {
          const results = unpack<Result>(payload).map((one) => (hasTheirs(block, one) ? withoutDetails(one) : one));
          await trx
            .updateTable('results')
            .set({ payload: pack(results) })
            .where('id', '=', id)
            .execute();
        }
      });
    }
  }
}

export async function eraseOtherUserIds({ db }: Scope, found: readonly Rows[]): Promise<void> {
  for (const some of slices(found, blocksPerRead)) {
    const theirs = slotsByBlock(some);
    const shared = (from = db.sql) => from.selectFrom('shared_devices').where('block', 'in', [...theirs.keys()]);
    if (!(await shared().select('block').limit(1).executeTakeFirst())) continue;
    await db.tidy(async (trx) => {
      for (const { block, user_ids } of await shared(trx).selectAll().execute()) {
        const others = Object.entries(JSON.parse(user_ids)).filter(([slot]) => !theirs.get(block)?.has(Number(slot)));
        const left = { user_ids: JSON.stringify(Object.fromEntries(others)) };
        await trx.updateTable('shared_devices').set(left).where('block', '=', block).execute();
      }
    });
  }
}

export function filtersWithout(people: People, filters: readonly string[], userIds: UserIds): string[] {
  const idColumns = 'columns' in userIds ? userIds.columns : [];
  const isOfIds = (filter: string) => idColumns.some((column) => filter.startsWith(column));
  return filters.map((filter) => people.withoutNames(filter, isOfIds(filter)));
}

/** A message that names its own target is that person's alone. */
function specWithout(people: People, spec: CampaignSpec, isTheirs: boolean): CampaignSpec {
  const where = spec.where && filtersWithout(people, spec.where, spec.userIds);
  if (!isTheirs || spec.files.join() !== 'message') return { ...spec, where };
  return { ...spec, where, message: {}, amendments: spec.amendments?.map((one) => ({ ...one, message: {} })) };
}

async function eraseFromCampaigns(scope: Scope, people: People, found: readonly BlockRows[]): Promise<void> {
  const byAudience = new Map<number | null, BlockRows[]>();
  for (const rows of found) if (!byAudience.get(rows.audience)?.push(rows)) byAudience.set(rows.audience, [rows]);
  const campaigns = scope.db.sql
    .selectFrom('campaigns')
    .innerJoin('progress', 'progress.campaign', 'campaigns.id')
    .select(['id', 'audience', 'removing', 'spec', 'cause'])
    .where('campaigns.scope', '=', scope.id)
    .orderBy('id')
    .limit(rowsPerPage);
  for (let after = scope.singles; ; await breathe()) {
    const page = await campaigns.where('id', '>', after).execute();
    if (page.length === 0) return;
    for (const { id, audience, removing, spec, cause } of page) {
      after = id;
      const rows = byAudience.get(audience ?? removing ?? -1) ?? [];
      await eraseDetailsOf(scope, id, rows);
      const erased = (stored: CampaignSpec) => JSON.stringify(specWithout(people, stored, rows.length > 0));
      if (audience !== null && erased(JSON.parse(spec)) !== spec) {
        await withLaunchLock(scope, async (trx) => {
          const left = { spec: erased(await readSpec(scope, id, trx)) };
          await trx.updateTable('campaigns').set(left).where('id', '=', id).where('audience', 'is not', null).execute();
        });
      }
      if (cause !== null && people.withoutNames(cause) !== cause) {
        const left = { cause: people.withoutNames(cause) };
        await scope.db.write((trx) =>
          trx.updateTable('progress').set(left).where('campaign', '=', id).where('cause', '=', cause).execute(),
        );
      }
    }
  }
}

/** Call it while their rows can still be found, so that an erasure which is cut short can be completed. */
export async function eraseBesideRows(scope: Scope, people: People, { blocks, singles }: Found): Promise<void> {
  await eraseDetailsOf(scope, scope.singles, singles);
  await eraseOtherUserIds(scope, blocks);
  await eraseFromCampaigns(scope, people, blocks);
}

type PersonalEvent = WebhookEvent & { data: Partial<Target> & Pick<Result, 'detail'> };

/** The sender of a single send still hears how it ended. Of a dead token there is nothing left to tell. */
function eventsWithout(people: People, events: PersonalEvent[]): WebhookEvent[] {
  const theirs = new Set(people.among(events, ({ data: { kind = 'token', target = '' } }) => ({ kind, target })));
  return events.flatMap((event) => {
    if (!theirs.has(event)) return event;
    return event.type === 'token.dead' ? [] : { ...event, data: { ...withoutDetails(event.data), target: '' } };
  });
}

/** From the newest back, since a batch takes in the rows behind it. */
export async function eraseFromOutbox(scope: Scope, people: People): Promise<void> {
  for (let before: number | undefined = Number.MAX_SAFE_INTEGER; before !== undefined; ) {
    const end: number = before;
    before = await scope.db.tidy(async (trx) => {
      const page = await trx
        .selectFrom('webhook_outbox')
        .select(['id', 'body'])
        .where('scope', '=', scope.id)
        .where('topic', 'in', ['dead', 'message'])
        .where('id', '<', end)
        .orderBy('id', 'desc')
        .limit(rowsPerPage / 5)
        .execute();
      for (const { id, body } of page) {
        const events = eventsWithout(people, JSON.parse(body));
        const left = { size: events.length, body: JSON.stringify(events) };
        if (left.size === 0) await trx.deleteFrom('webhook_outbox').where('id', '=', id).execute();
        else if (left.body !== body) await trx.updateTable('webhook_outbox').set(left).where('id', '=', id).execute();
      }
      return page.at(-1)?.id;
    });
  }
}
