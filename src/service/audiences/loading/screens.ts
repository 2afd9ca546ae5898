import { listDead } from '../../../store/people/dead.js';
import { DeadScreen } from '../../../store/people/dead-screen.js';
import { deviceAt, type RowDigests, rowsIn } from '../../../store/people/row-digests.js';
import { SuppressionScreen } from '../../../store/people/suppression-screen.js';
import type { Scope } from '../../../store/scope.js';
import { deadFlag, optedOutFlag } from '../rows/devices.js';

/** Gives each row the flags of `devices.ts`. Call it for one run of rows at a time. */
export type Screen = (digests: RowDigests) => Promise<Uint8Array>;

/** Holds rows against the dead tokens and the opt-outs as they stand. Nothing if the project has neither. */
export async function openScreen(scope: Scope, category: string | undefined): Promise<Screen | undefined> {
  const suppressions = new SuppressionScreen(scope);
  const hasOptOuts = (await suppressions.refresh()).total > 0;
  const deadTokens = (await listDead(scope, { limit: 1 })).length > 0 ? new DeadScreen(scope) : undefined;
  if (!hasOptOuts && !deadTokens) return undefined;
  return async (digests) => {
    const dead = await deadTokens?.find(digests);
    const optedOut = hasOptOuts ? await suppressions.find(digests, category) : undefined;
    const flags = new Uint8Array(rowsIn(digests));
    for (let slot = 0; slot < flags.length; slot++)
      flags[slot] =
        (dead?.hasAt(digests, deviceAt(slot)) ? deadFlag : 0) | (optedOut?.has(digests, slot) ? optedOutFlag : 0);
    return flags;
  };
}
