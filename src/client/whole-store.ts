// What is done to a store while nothing else uses it. The service's code is loaded only when one of these is called.
import type { CopyOptions, RestoredStore, RestoreOptions, StoreCopy } from '../contract/whole-store.js';

async function locate(store: string, mustExist = true): Promise<string> {
  return (await import('../service/store/open.js')).checkLocation(store, { mustExist });
}

/**
 * Moves everything in one store into another that is empty. Each is a path or a `postgres://` URL. Stop every process
 * on `from` first: afterwards it refuses to open. If the copy is cut short, call this again.
 */
export async function copyStore(from: string, to: string, options?: CopyOptions): Promise<StoreCopy> {
  return (await import('../service/store/copy.js')).copyStore(await locate(from), await locate(to, false), options);
}

/** Opens a store again whose copy was cut short. Resolves with where that was going, or nothing if it had none. */
export async function cancelStoreCopy(store: string): Promise<string | undefined> {
  return (await import('../service/store/copy.js')).cancelStoreCopy(await locate(store));
}

/** Makes a store safe that has just been restored from a backup. Call it before anything else opens that store. */
export async function markStoreRestored(store: string, options?: RestoreOptions): Promise<RestoredStore> {
  return (await import('../service/store/restored.js')).markStoreRestored(await locate(store), options);
}
