import { PushpaceError } from '../../contract/errors.js';
import { readAudience } from '../read.js';
import type { AudienceSource } from '../types.js';

/**
 * The names of an audience's columns, from its first rows alone. They are given even if it is not clear which holds the
 * targets, since that is when a person needs them.
 */
export async function readColumnNames(source: AudienceSource, encoding?: string): Promise<string[]> {
  let names: string[] = [];
  const onColumnNames = (found: string[]) => {
    names = found;
  };
  try {
    for await (const _ of readAudience(source, { encoding, onColumnNames }).batches) break;
  } catch (error) {
    if (names.length === 0 || !(error instanceof PushpaceError)) throw error;
  }
  return names;
}
