// Bytes that are not text in a file's encoding do no harm in a column that nothing reads. In any other, they stop it.
import { invalid } from '../../contract/errors.js';
import type { Recipient } from '../../message/recipient.js';
import type { ReadOptions, SourceFile } from '../types.js';
import { isUtf8Name, quote, replacementCharacter } from './text.js';

const isDamaged = (value: unknown) => JSON.stringify(value ?? '').includes(replacementCharacter);

function damagedPart({ fields = {}, message }: Recipient, { spare = [] }: ReadOptions): string | undefined {
  const name = Object.keys(fields).find((key) => !spare.includes(key) && isDamaged(fields[key]));
  if (name !== undefined) return name.startsWith('$') ? `the ${name.slice(1)}` : `the value of ${quote(name)}`;
  return isDamaged(message) ? 'the message' : undefined;
}

/** Throws if a value that these rows keep could not be decoded, or a heading that may be one of those asked for. */
export function refuseUndecodable(batch: Recipient[], sourceFile: SourceFile, options: ReadOptions): void {
  const { encoding } = options;
  // Whoever says that a file is UTF-8 has the replacement characters in their data already, and accepts them.
  if (encoding !== undefined && isUtf8Name(encoding)) return;
  const refuse = (what: string) => {
    const remedy = 'Save it as UTF-8, or give its `encoding`, such as windows-1252, big5, gbk or shift_jis';
    throw invalid(`${what} is not ${encoding ?? 'UTF-8'} text. ${remedy}.`, { option: 'encoding' });
  };
  const { all, absent } = sourceFile.columns;
  const mayBeWanted = options.keep === 'all' || absent.some((name) => /[^ -~]/.test(name));
  if (mayBeWanted && all.some(isDamaged)) refuse(`${sourceFile.name}: the header`);
  for (const recipient of batch) {
    const part = recipient.skip ? undefined : damagedPart(recipient, options);
    if (part) refuse(`${sourceFile.name}, row ${recipient.row}: ${part}`);
  }
}
