// Uploads, for servers: one takes a file, and any may be asked to read it.
import { randomBytes } from 'node:crypto';
import { PushpaceError } from '../../contract/errors.js';
import type { Upload } from '../../contract/rest/api.js';
import {
  addPiece,
  beginUpload,
  dropUpload,
  keepUpload,
  measureUploads,
  readUpload,
  uploadRemoved,
} from '../../store/audiences/uploads.js';
import type { Context } from '../context.js';
import { checkRoomForAudience } from '../upkeep/store-room.js';

type UploadLimits = {
  /** For the project's uploads together. */
  count: number;
  bytes: number;
  /** From an upload's last use. It also has this long to arrive. */
  keptMs: number;
};

const piecesPerSizeCheck = 64;
/** A write that seems to have taken longer was held up, as by a machine's sleep. */
const maxRestMs = 1000;

export function uploadOperations(context: Context) {
  const { scope, clock } = context;
  let lastWrite: Promise<unknown> = Promise.resolve();

  /** However many uploads arrive, one piece is written at a time, and the store is then left alone for as long again. */
  function inTurn<T>(write: () => Promise<T>): Promise<T> {
    const written = lastWrite.then(async () => {
      const fromMs = clock.monotonic();
      const result = await write();
      const restMs = Math.min(clock.monotonic() - fromMs, maxRestMs);
      await new Promise<void>((resolve) => clock.after(restMs, resolve));
      return result;
    });
    lastWrite = written.catch(() => {});
    return written;
  }

  async function checkRoom(max: UploadLimits, moreBytes: number): Promise<void> {
    const { count, bytes } = await measureUploads(scope);
    if (count <= max.count && bytes + moreBytes <= max.bytes) return;
    throw new PushpaceError(
      'backlog-full',
      `A project has at most ${max.count} uploads, of ${max.bytes / 1e9} GB in all. Delete some, or wait for them to expire`,
    );
  }

  return {
    /** Each item of `bytes` is stored as one piece, before the next is asked for. One that fails leaves nothing. */
    async addUpload(file: { name: string; bytes: AsyncIterable<Uint8Array> }, max: UploadLimits): Promise<Upload> {
      const id = randomBytes(24).toString('base64url');
      await beginUpload(scope, id, file.name, scope.db.now() + max.keptMs);
      try {
        await checkRoom(max, 0);
        let place = 0;
        for await (const piece of file.bytes) {
          const isAdded = await inTurn(async () => {
            if (place % piecesPerSizeCheck === 0) await checkRoomForAudience(context);
            await checkRoom(max, piece.length);
            return addPiece(scope, id, place++, piece);
          });
          if (!isAdded) throw uploadRemoved();
        }
        const upload = await keepUpload(scope, id, scope.db.now() + max.keptMs, 'finish');
        if (!upload) throw uploadRemoved();
        return upload;
      } catch (error) {
        // If the store itself is what failed, retention removes the pieces later.
        await dropUpload(scope, id).catch(() => {});
        throw error;
      }
    },

    /** Finds an upload, and keeps it for this long again. */
    useUpload: (id: string, keptMs: number): Promise<Upload | undefined> =>
      keepUpload(scope, id, scope.db.now() + keptMs),

    /** Gives all of it, or throws. */
    async *uploadPieces(upload: Upload): AsyncGenerator<Uint8Array> {
      yield* readUpload(scope, upload);
    },

    /** Resolves with whether there was one. */
    dropUpload: (id: string): Promise<boolean> => dropUpload(scope, id),
  };
}
