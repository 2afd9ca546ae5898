import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These start first, so that the run does not end with one of them alone, waiting or keeping one core busy. */
const longFiles =
  /test\/(docs\.|dashboard\/|histories\/|fleet\/|engine\/crash|cli\/(commands|control)|server\/serve\.|simulator\/|store\/(contract|locks|postgres))/;

class LongFilesFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) => longFiles.test(moduleId);
    return (await super.sort(files)).toSorted((a, b) => isLong(b) - isLong(a));
  }
}

export default defineConfig({
  // A test names a module in src/ and gets its build, which Node loads by itself. That is the code that threads and
  // commands run, and it is faster than Vite's rewriting of it.
  resolve: { alias: [{ find: /^(\.\.\/)+src\//, replacement: fileURLToPath(new URL('dist/', import.meta.url)) }] },
  test: {
    include: ['test/**/*.test.ts'],
    server: { deps: { external: [/\/dist\//] } },
    globalSetup: ['test/support/global-setup.js'],
    setupFiles: ['test/support/leak-guard.ts'],
    // Files share a process, so the product is loaded and optimised once. A test must undo what it changes in it.
    isolate: false,
    sequence: { sequencer: LongFilesFirst },
    // These only end a test that hangs. A busy machine must not reach them.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 120_000 } },
    // Most slow tests wait on sockets and timers, so more files than cores can run at once. Each worker loads and
    // optimises the product afresh, so more than this only add work.
    maxWorkers: 4,
    // Spending memory saves about a twentieth of the CPU time.
    execArgv: ['--min-semi-space-size=32', '--max-semi-space-size=32', '--heap-growing-percent=150'],
    maxConcurrency: 20,
    env: { METADATA_SERVER_DETECTION: 'none' },
  },
});
