// A SQLite file's write-ahead log, as https://sqlite.org/fileformat2.html#wal_file_format describes it.
import { closeSync, openSync, readSync } from 'node:fs';

const logHeader = { bytes: 32, saltAt: 16 };
/** It begins with its page's number. */
const frameHeader = { bytes: 24, saltAt: 8 };

/** The pages that have been written since the log last began again. Earlier frames have another salt. */
export function pagesInLog(path: string, pageBytes: number): number[] {
  const descriptor = openSync(`${path}-wal`, 'r');
  const header = Buffer.alloc(logHeader.bytes);
  const readAt = (at: number) => readSync(descriptor, header, 0, header.length, at) === header.length;
  const salt = readAt(0) && header.readBigUInt64BE(logHeader.saltAt);
  const numbers: number[] = [];
  for (let at = logHeader.bytes; readAt(at); at += frameHeader.bytes + pageBytes) {
    if (header.readBigUInt64BE(frameHeader.saltAt) !== salt) break;
    numbers.push(header.readUInt32BE());
  }
  closeSync(descriptor);
  return numbers;
}
