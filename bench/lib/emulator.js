// The emulator, for cases that judge behaviour. It runs in the benchmark's own process, apart from the sender.
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { startEmulator } from '../../dist/emulator/index.js';
import { projectId } from './workload.js';

export const streamsPerConnection = 100;

export async function startJudge(scope, options) {
  const emulator = await startEmulator({ tls: true, requireBearer: true, ...options });
  scope.defer(emulator.close);
  const access = {
    projectId,
    endpoint: emulator.url,
    ca: scope.write('cert.pem', emulator.ca),
    credentials: scope.write('key.json', emulator.serviceAccount(projectId)),
  };
  return { emulator, ledger: emulator.ledger, access };
}

/** 4% passing errors, on at most two tries so that the last retry comes within a minute, and 5% final refusals. */
export const usualFaults = {
  latencyMs: 50,
  faults: [{ answer: 'unavailable', probability: 0.04, firstAttempts: 2 }],
  dead: 0.03,
  malformed: 0.01,
  otherProject: 0.01,
};

/** Counts the records of a results file that pass each test. */
export async function countResults(path, tests) {
  const counts = Object.fromEntries(Object.keys(tests).map((label) => [label, 0]));
  const entries = Object.entries(tests);
  for await (const line of createInterface({ input: createReadStream(path) })) {
    const result = JSON.parse(line);
    for (const [label, test] of entries) if (test(result)) counts[label]++;
  }
  return counts;
}
