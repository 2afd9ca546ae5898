import { type ComponentChildren, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { isAllowed } from '../src/contract/declare.js';
import type { KeyRights } from '../src/contract/keys.js';
import { apiOperations } from '../src/contract/rest/api.js';

export type OperationName = keyof typeof apiOperations;

/** What whoever is signed in may do. */
export const RightsContext = createContext<KeyRights>({ name: '', owner: '', scope: 'read', denyTopics: false });
export const useRights = () => useContext(RightsContext);

export const mayCall = ({ scope }: KeyRights, name: OperationName) => isAllowed(scope, apiOperations[name].scope);

/** Leaves out what the server would only refuse. */
export function IfAllowed({ to, children }: { to: OperationName; children: ComponentChildren }) {
  return mayCall(useRights(), to) ? children : null;
}
