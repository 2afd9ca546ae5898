import { PushpaceError } from '../../contract/errors.js';
import type { Schema } from '../schema.js';

/** Why a store that takes part in a copy cannot be opened. */
export function closedByMove(label: string, { stage, other }: Pick<Schema['moves'], 'stage' | 'other'>): PushpaceError {
  const why = {
    arriving: `holds an unfinished copy of ${other}. If no copy is running, run \`copyStore\` on that store again`,
    leaving: `is being copied to ${other}. If that was cut short, run \`copyStore\` again, or give it up with \`cancelStoreCopy\``,
    left: `was moved to ${other}. Use that store`,
  };
  return new PushpaceError('conflict', `The store ${label} ${why[stage]}`);
}
