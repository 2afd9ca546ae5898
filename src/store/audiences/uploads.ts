// Files that a server has been given, kept as they came so that any server can read them. They hold people's data, so
// each has a short life. One that has expired counts as gone, though its pieces wait for retention.
import { PushpaceError } from '../../contract/errors.js';
import type { Sql } from '../database.js';
import type { Scope } from '../scope.js';

const piecesPerDelete = 16;

const liveUploads = (from: Sql, scope: Scope) =>
  from.selectFrom('uploads').where('scope', '=', scope.id).where('expires_at', '>', scope.db.now());

const updateLive = (trx: Sql, scope: Scope, id: string) =>
  trx
    .updateTable('uploads')
    .where('id', '=', id)
    .where('scope', '=', scope.id)
    .where('expires_at', '>', scope.db.now());

/** Those still arriving are counted too. */
export async function measureUploads(scope: Scope): Promise<{ count: number; bytes: number }> {
  const { count, bytes } = await liveUploads(scope.db.sql, scope)
    .select(({ fn }) => [fn.countAll<number>().as('count'), fn.sum<number | null>('bytes').as('bytes')])
    .executeTakeFirstOrThrow();
  return { count, bytes: bytes ?? 0 };
}

export async function beginUpload(scope: Scope, id: string, name: string, expiresAtMs: number): Promise<void> {
  const row = { id, scope: scope.id, name, bytes: 0, whole: 0, expires_at: expiresAtMs };
  await scope.db.write((trx) => trx.insertInto('uploads').values(row).execute());
}

/** Returns false, and adds nothing, if the upload is gone. */
export function addPiece(scope: Scope, upload: string, place: number, content: Uint8Array): Promise<boolean> {
  return scope.db.write(async (trx) => {
    const found = await updateLive(trx, scope, upload)
      .set((update) => ({ bytes: update('bytes', '+', content.length) }))
      .returning('id')
      .executeTakeFirst();
    if (found) await trx.insertInto('upload_pieces').values({ upload, place, content }).execute();
    return found !== undefined;
  });
}

/** Gives an upload a new expiry. With `finish` it becomes whole, and otherwise it must be whole already. */
export function keepUpload(scope: Scope, id: string, expiresAtMs: number, finish?: 'finish') {
  return scope.db.write((trx) =>
    updateLive(trx, scope, id)
      .where('whole', '=', finish ? 0 : 1)
      .set({ whole: 1, expires_at: expiresAtMs })
      .returning(['id', 'name', 'bytes', 'expires_at as expiresAtMs'])
      .executeTakeFirst(),
  );
}

export const listUploads = (scope: Scope) =>
  liveUploads(scope.db.sql, scope).select(['id', 'name', 'bytes', 'whole']).execute();

export const uploadRemoved = () =>
  new PushpaceError('not-found', 'The upload was removed while it was in use. Upload it again');

/** Gives all of it, or throws. */
export async function* readUpload(
  scope: Scope,
  { id, bytes }: { id: string; bytes: number },
): AsyncGenerator<Uint8Array> {
  for (let place = 0, read = 0; read < bytes; place++) {
    const piece = await liveUploads(scope.db.sql, scope)
      .innerJoin('upload_pieces', 'upload', 'id')
      .select('content')
      .where('id', '=', id)
      .where('place', '=', place)
      .executeTakeFirst();
    if (!piece) throw uploadRemoved();
    read += piece.content.length;
    yield piece.content;
  }
}

/** Returns whether there was one. It is gone from the first step, and the rest are short, so that sending goes on. */
export async function dropUpload(scope: Scope, id: string, stopped = () => false): Promise<boolean> {
  const { db } = scope;
  const found = await db.write((trx) =>
    trx
      .updateTable('uploads')
      .set({ expires_at: 0 })
      .where('id', '=', id)
      .where('scope', '=', scope.id)
      .returning('id')
      .executeTakeFirst(),
  );
  async function deleteSome(trx: Sql): Promise<boolean> {
    const some = trx.selectFrom('upload_pieces').select('place').where('upload', '=', id).limit(piecesPerDelete);
    const gone = await trx
      .deleteFrom('upload_pieces')
      .where('upload', '=', id)
      .where('place', 'in', some)
      .returning('place')
      .execute();
    if (gone.length === piecesPerDelete) return true;
    await trx.deleteFrom('uploads').where('id', '=', id).execute();
    return false;
  }
  for (let more = found !== undefined; more && !stopped(); ) more = await db.tidy(deleteSome);
  return found !== undefined;
}
