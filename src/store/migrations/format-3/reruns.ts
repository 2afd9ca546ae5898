// Format 2 knew a job again by a fingerprint and a sample of its audience, and kept its options under their flags' names.
// Format 3 goes by the message's digest and the rows themselves, and keeps the options as data.
import { sql } from 'kysely';
import { messageDigestOf } from '../../campaigns/message-digest.js';
import type { Dialect, Sql } from '../../drivers/dialect.js';
import { editEventTriggers } from './event-triggers.js';
import { eachOf } from './pages.js';

function termsAsData(terms: Record<string, string>): object {
  const entries = Object.entries(terms).map(([flag, json]) => {
    const name = flag.replace(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
    const value: unknown = JSON.parse(json);
    return [name, name === 'atLocal' && typeof value === 'number' ? { minuteOfDay: value } : value];
  });
  return Object.fromEntries(entries);
}

async function upgradeEachCampaign(trx: Sql): Promise<void> {
  const campaigns = sql<{ id: number; spec: string; fingerprint: string; message_digest: string }>`
    select id, spec, fingerprint, message_digest from campaigns`;
  for await (const { id, spec, fingerprint, message_digest } of eachOf(trx, campaigns)) {
    const old: { message?: unknown; files?: string[]; terms?: Record<string, string> } = JSON.parse(spec);
    const upgraded = JSON.stringify({ ...old, terms: old.terms && termsAsData(old.terms) });
    // Format 2 gave no digest to format 1's older campaigns, which their fingerprints stood in for.
    const digest = message_digest || (fingerprint && old.files ? messageDigestOf(old.message) : '');
    await sql`update campaigns set spec = ${upgraded}, message_digest = ${digest} where id = ${id}`.execute(trx);
  }
}

export async function upgradeReruns(trx: Sql, dialect: Dialect): Promise<void> {
  await upgradeEachCampaign(trx);
  await editEventTriggers(trx, dialect, (text) => text.replace(`'fingerprint', campaigns."fingerprint", `, ''));
  const statements = [
    sql`drop table samples`,
    sql`drop index campaigns_by_message`,
    sql`alter table campaigns drop column sample_limit`,
    sql`alter table campaigns drop column fingerprint`,
    sql`create index campaigns_by_message on campaigns (scope, message_digest, id)`,
  ];
  for (const statement of statements) await statement.execute(trx);
}
