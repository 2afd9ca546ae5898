// When an audience is read in a thread of its own. It loads little, so that a command can start that thread first of all.
import { stat } from 'node:fs/promises';
import type { Worker } from 'node:worker_threads';
import type { Settings } from '../../../contract/settings.js';
import { startThread } from '../../../runtime/start-thread.js';

/** From this size, a source is worth a thread in a process that has other work. */
export const largeSourceBytes = 256_000;
/** A command has nobody to keep waiting, so it starts a thread only where reading beside writing repays the start. */
const largeSourceBytesForCommand = 16_000_000;
/** Memory is short beside sending, while saving, and once this much has filled the set of devices that have been seen. */
const maxBytesWithRoom = 800_000_000;

export interface Load {
  bytes: number;
  /** Those that the reader opens by itself. */
  files: readonly string[];
  /** A selection from a saved audience knows which devices repeat, and so keeps no set of all that it has seen. */
  job: 'save' | 'campaign' | 'selection';
  isBesideSending: boolean;
}

/** What cannot be measured, such as a glob, counts as large. The reader reports a file that is missing. */
export async function sizeOfFiles(paths: readonly string[]): Promise<number> {
  let bytes = 0;
  for (const path of paths) {
    const found = await stat(path).catch(() => undefined);
    bytes += found ? found.size : Number.POSITIVE_INFINITY;
  }
  return bytes;
}

/** Only the main thread can read standard input. */
export const isWorthAThread = ({ bytes, files, isBesideSending }: Load, { threads }: Settings): boolean =>
  threads !== 0 && !files.includes('-') && bytes >= (isBesideSending ? largeSourceBytes : largeSourceBytesForCommand);

let startedEarly: Worker | undefined;

const hasRoom = ({ bytes, job, isBesideSending }: Load) =>
  !isBesideSending && (job === 'selection' || (job === 'campaign' && bytes < maxBytesWithRoom));

export function startReader(load: Load): Worker {
  const worker = startedEarly ?? startThread('reader', undefined, hasRoom(load));
  startedEarly = undefined;
  worker.ref();
  return worker;
}

/** For a command that is about to read these files for a campaign. Its thread then starts while the store is opened. */
export async function startReaderEarly(files: readonly string[], settings: Settings): Promise<void> {
  const load: Load = { bytes: await sizeOfFiles(files), files, job: 'campaign', isBesideSending: false };
  if (!isWorthAThread(load, settings)) return;
  const worker = startReader(load);
  // If it fails before it is needed, the reading starts another, and reports what becomes of that.
  const forget = () => {
    startedEarly = undefined;
  };
  worker.once('error', forget).once('exit', forget).unref();
  startedEarly = worker;
}
