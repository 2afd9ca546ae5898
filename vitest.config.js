import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: ['test/support/leak-guard.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most slow tests wait on sockets and timers, so more files than cores can run at once.
    maxWorkers: 3,
    maxConcurrency: 20,
    env: { METADATA_SERVER_DETECTION: 'none' },
  },
});
