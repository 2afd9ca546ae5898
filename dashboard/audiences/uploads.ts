// Files on their way to the server. They go up afresh for each use, so the server never reads an older copy.
import { plain } from '../../src/report/format.js';
import { type Api, FieldError } from '../api.js';
import { formatBytes } from '../ui/words.js';

export interface ChosenFile {
  name: string;
  bytes: number;
  /** Gives the file as it now is on disk, where the browser can. Absent after a reload. */
  open?(): Promise<File>;
  handle?: FileSystemFileHandle;
  /** The last campaign went to it. */
  wasSent?: boolean;
}

/** Browsers refuse to read a file that has changed since it was opened. */
async function openReadable({ name, open }: ChosenFile, field: string): Promise<File> {
  if (!open) throw new FieldError(`Choose ${plain(name)} again. A browser forgets files at a reload.`, field);
  try {
    const file = await open();
    await file.stream().getReader().read();
    return file;
  } catch {
    throw new FieldError(`${plain(name)} has changed or gone since it was chosen. Choose it again.`, field);
  }
}

/** Whether `file` is `old` chosen again. A name alone cannot say, since two folders may each have an `export.csv`. */
async function renews(file: ChosenFile, old: ChosenFile): Promise<boolean> {
  if (file.name !== old.name) return false;
  const isReadable = await openReadable(old, '').then(Boolean, () => false);
  return !isReadable || Boolean(old.handle && (await file.handle?.isSameEntry(old.handle)));
}

/** New files are added to the others, but not to those of the last campaign. */
export async function withAdded(files: ChosenFile[], added: ChosenFile[]): Promise<ChosenFile[]> {
  let kept = files.filter(({ wasSent }) => !wasSent);
  for (const file of added) {
    const renewed = (await Promise.all(kept.map((old) => renews(file, old)))).indexOf(true);
    kept = kept.filter((_, at) => at !== renewed);
  }
  return [...kept, ...added];
}

/** Uploads the files of one field, and resolves with their ids. Only the first `maxBytes` of each go up. */
export type UploadFiles = (files: ChosenFile[], field: string, maxBytes?: number) => Promise<string[]>;

/** Whatever `use` uploads is deleted once it ends. `say` hears of each file as it begins. */
export async function withUploads<T>(
  api: Api,
  use: (upload: UploadFiles) => Promise<T>,
  say?: (doing: string) => void,
): Promise<T> {
  const ids: string[] = [];
  async function upload(files: ChosenFile[], field: string, maxBytes?: number) {
    const from = ids.length;
    for (const file of await Promise.all(files.map((chosen) => openReadable(chosen, field)))) {
      say?.(`Uploading ${plain(file.name)} (${formatBytes(file.size)})…`);
      ids.push((await api.upload(file.name, file.slice(0, maxBytes))).id);
    }
    say?.('Reading the audience…');
    return ids.slice(from);
  }
  try {
    return await use(upload);
  } finally {
    // What cannot be deleted now expires on the server.
    for (const id of ids) api.call.removeUpload(id).catch(() => {});
  }
}
