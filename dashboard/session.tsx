import { type ComponentChildren, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { KeyRights } from '../src/contract/keys.js';

/** What the key that is signed in allows. */
export const RightsContext = createContext<KeyRights>({ name: '', owner: '', scope: 'read', denyTopics: false });
export const useRights = () => useContext(RightsContext);

/** Leaves out the controls that a read key would only be refused. */
export function ForAdmins({ children }: { children: ComponentChildren }) {
  return useRights().scope === 'admin' ? children : null;
}
