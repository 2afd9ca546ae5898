// scripts/bundle-histories.js makes this module, from the product's CLI, library, server and client.

export interface Programs {
  /** Loading it runs the command. */
  cli(): unknown;
  library(): typeof import('../../src/library/index.js');
  server(): typeof import('../../src/server/index.js');
  httpClient(): typeof import('../../src/client/http/client.js');
}

/** Gives new instances of all their modules, which see these in place of the real globals. */
export function evaluatePrograms(globals: Record<string, unknown>): Programs;

/** What they import from elsewhere, by package or by path in the repository. */
export const sharedModules: Record<string, () => unknown>;
