// A ticket lets one download stand on the key that asked for it. The store knows both only by their digests.
import type { Scope } from '../scope.js';

/** Returns false, and adds nothing, if the scope has `max` already. Those that have expired go first. */
export function addTicket(scope: Scope, digest: string, keyDigest: string, keptMs: number, max: number) {
  const nowMs = scope.db.now();
  return scope.db.tidy(async (trx) => {
    await trx.deleteFrom('tickets').where('expires_at', '<=', nowMs).execute();
    const { count } = await trx
      .selectFrom('tickets')
      .select(({ fn }) => fn.countAll<number>().as('count'))
      .where('scope', '=', scope.id)
      .executeTakeFirstOrThrow();
    const ticket = { digest, scope: scope.id, key_digest: keyDigest, expires_at: nowMs + keptMs };
    if (count < max) await trx.insertInto('tickets').values(ticket).execute();
    return count < max;
  });
}

/** The digest of its key. Only one caller ever gets it. */
export async function takeTicket({ db, id }: Scope, digest: string): Promise<string | undefined> {
  // Anyone can ask, so a ticket that was made up must not cost a write.
  const live = db.sql.selectFrom('tickets').select('digest').where('scope', '=', id).where('expires_at', '>', db.now());
  if (!(await live.where('digest', '=', digest).executeTakeFirst())) return undefined;
  const taken = await db.write((trx) =>
    trx.deleteFrom('tickets').where('digest', '=', digest).returning('key_digest').executeTakeFirst(),
  );
  return taken?.key_digest;
}
