import type { Actor } from '../service/access/callers.js';
import { withChangesThrough, withMaybeDone } from './changes.js';
import type { LocalClient } from './local.js';

/** The same service, which is told who the caller is whenever an operation changes anything. */
export function actingAs(service: LocalClient, { name, owner }: Actor): LocalClient {
  const caller = { name, owner };
  return withMaybeDone(withChangesThrough(service, (name, args) => service.callAs(caller, name, args)));
}
