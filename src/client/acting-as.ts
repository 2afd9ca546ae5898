import { type OperationName, operations } from '../contract/index.js';
import type { LocalClient } from './local.js';

/** The same service, which is told who the caller is whenever an operation changes anything. */
export function actingAs(service: LocalClient, caller: string): LocalClient {
  const attributed = Object.entries(operations)
    .filter(([, { changes }]) => changes)
    .map(([name]) => [name, (...args: unknown[]) => service.callAs(caller, name as OperationName, args)]);
  return { ...service, ...Object.fromEntries(attributed) };
}
