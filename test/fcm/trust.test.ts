// Which certificates a sending thread trusts. Node reads its flags and variables at the start, so each case is a process.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { makeCertificate } from '../../src/emulator/credentials.js';
import { emulatorFor, tempFolder } from '../support/harness.js';

const library = new URL('../../dist/library/index.js', import.meta.url).href;

/** Sends one message to an emulator whose certificate is in the file that `variable` names. */
async function sendTrusting(context, variable, flags, options) {
  const emulator = await emulatorFor(context, { tls: true });
  const file = join(tempFolder(context), 'ca.pem');
  writeFileSync(file, emulator.ca);
  const settings = { endpoint: emulator.url, threads: 1, quietWindows: false, ...options };
  const source = `const { createSender } = await import('${library}');
    const sender = await createSender(${JSON.stringify(settings)});
    await sender.send({ token: 'a' });
    await sender.close();`;
  const env = { ...process.env, NO_PROXY: '*', no_proxy: '*', [variable]: file };
  await promisify(execFile)(process.execPath, [...flags, '--input-type=module', '-e', source], {
    env,
    timeout: 150_000,
  });
  return emulator.ledger.deliveriesTo('a');
}

test('`ca` adds to NODE_EXTRA_CA_CERTS', async (context) => {
  const { cert } = await makeCertificate();
  expect(await sendTrusting(context, 'NODE_EXTRA_CA_CERTS', [], { ca: cert })).toBe(1);
});

// Only on Linux is the system's store a file that a test can name.
test.runIf(process.platform === 'linux' && process.allowedNodeEnvironmentFlags.has('--use-system-ca'))(
  '--use-system-ca reaches the threads',
  async (context) => {
    expect(await sendTrusting(context, 'SSL_CERT_FILE', ['--use-system-ca'], {})).toBe(1);
  },
);
