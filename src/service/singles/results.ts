import type { SingleRecord } from '../../contract/singles.js';
import { slices } from '../../store/database.js';
import { readRecipients } from '../../store/singles/recipients.js';
import { hasResults, readSettledSingles } from '../../store/singles/settled.js';
import { deliveryOf } from '../campaigns/results.js';
import type { Context } from '../context.js';
import { SingleIds } from './ids.js';

export function singleResultOperations({ scope }: Context) {
  return {
    /** The single sends that have ended, in pages and in that order. */
    async *singleResults({ sinceMs = 0 }: { sinceMs?: number } = {}): AsyncGenerator<SingleRecord[]> {
      let ids: SingleIds | undefined;
      for await (const page of readSettledSingles(scope, sinceMs)) {
        ids ??= await SingleIds.of(scope);
        const kept = new Map<number, Map<number, Partial<SingleRecord>>>();
        for (const some of slices([...new Set(page.map(({ block }) => block))])) {
          for (const { block, recipients } of await readRecipients(scope, some))
            kept.set(block, new Map(recipients.map(({ slot, erased, ...recipient }) => [slot, recipient])));
        }
        const records: SingleRecord[] = [];
        for (const { block, atMs, results } of page) {
          // Retention has come between the two reads, unless it is from release 0.1.0, which kept no recipients.
          if (!kept.has(block) && !(await hasResults(scope, block))) continue;
          const endedAt = new Date(atMs).toISOString();
          for (const result of results) {
            const id = ids.idOf({ block, slot: result.slot });
            records.push({ id, ...kept.get(block)?.get(result.slot), ...deliveryOf(result), endedAt });
          }
        }
        if (records.length > 0) yield records;
      }
    },
  };
}
