import { existsSync } from 'node:fs';
import { storeKind } from '../../contract/store-location.js';
import type { CopyOptions, StoreCopy } from '../../contract/whole-store.js';
import { systemClock } from '../../runtime/clock.js';
import { closedByMove } from '../../store/moving/closed.js';
import { cancelMove, checkSource, moveStore } from '../../store/moving/move.js';
import { listUnfinished } from '../../store/moving/restore.js';
import { listScopes } from '../../store/scope.js';
import { auditStore, openEvenIfMoving, type StoreLocation, withStore } from './open.js';

const isNewFile = (store: StoreLocation) =>
  typeof store === 'string' && storeKind(store) === 'sqlite' && !existsSync(store);

export function copyStore(
  from: StoreLocation,
  to: StoreLocation,
  { onTable = () => {} }: CopyOptions = {},
  clock = systemClock,
): Promise<StoreCopy> {
  return withStore(openEvenIfMoving(from, clock), async (source) => {
    // Opening the target makes it, which a refusal should not.
    const earlier = await checkSource(source);
    if (earlier?.stage === 'left' && isNewFile(to)) throw closedByMove(source.dialect.label, earlier);
    return withStore(openEvenIfMoving(to, clock), async (target) => {
      const details = { from: source.dialect.label, to: target.dialect.label };
      const rows = await moveStore(source, target, {
        onTable,
        alongside: (trx) => auditStore(trx, target, { action: 'copyStore', details }),
      });
      const projects = [...new Set((await listScopes(source)).map(({ project }) => project))].sort();
      const pending = (await listUnfinished(source.sql)).reduce((sum, work) => sum + work.pending, 0);
      return { ...details, projects, rows, pending };
    });
  });
}

export function cancelStoreCopy(store: StoreLocation, clock = systemClock): Promise<string | undefined> {
  return withStore(openEvenIfMoving(store, clock), (db) =>
    cancelMove(db, (trx) => auditStore(trx, db, { action: 'cancelStoreCopy' })),
  );
}
