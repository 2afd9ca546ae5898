import { usePoll } from '../hooks.js';

/** Those in use, to offer wherever one is typed. */
export const useCategories = (): string[] => usePoll((call) => call.categories(), 60_000).data ?? [];
