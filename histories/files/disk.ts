import { hash } from 'node:crypto';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let folder: string | undefined;

/** For all the files of one history, the product's temporary ones too. */
export function ownFolder(): string {
  folder ??= mkdtempSync(join(tmpdir(), 'pushpace-history-'));
  return folder;
}

/** Returns the path of a file with this content. The same content has the same path, as a job's file has. */
export function onDisk(content: string | Uint8Array, extension: string): string {
  const path = join(ownFolder(), `${hash('sha1', content).slice(0, 8)}.${extension}`);
  if (!existsSync(path)) writeFileSync(path, content);
  return path;
}

export function removeFiles(): void {
  if (folder) rmSync(folder, { recursive: true });
  folder = undefined;
}
