// Records the exports and errors of the newest firebase-admin, against which test/library/admin.test.ts checks
// pushpace/admin. Run it on Node 22 or newer, after a build, whenever the SDK has a release.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startEmulator } from '../dist/emulator/index.js';
import { agentTo, answers, exportedNames, refusing, shapeOf, surfaceOf } from '../test/library/sdk-surface.js';

const folder = mkdtempSync(join(tmpdir(), 'pushpace-sdk-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const install = ['install', '--prefix', folder, '--ignore-scripts', '--omit=optional', 'firebase-admin@latest'];
execFileSync('npm', install, { stdio: 'inherit' });

const load = createRequire(join(folder, 'index.js'));
const { initializeApp, SDK_VERSION } = load('firebase-admin/app');
const sdk = load('firebase-admin/messaging');
const declarations = join(folder, 'node_modules/firebase-admin/lib/messaging');

async function errorFor(answer) {
  const emulator = await startEmulator(refusing(answer));
  const credential = { getAccessToken: async () => ({ access_token: emulator.issueAccessToken(), expires_in: 3600 }) };
  const app = initializeApp({ projectId: 'p', credential, httpAgent: agentTo(emulator) }, answer);
  const messaging = sdk.getMessaging(app);
  messaging.enableLegacyHttpTransport();
  const shape = await messaging.send({ token: 'a' }).catch(shapeOf);
  await emulator.close();
  return [answer, shape];
}

const publicMethods = readFileSync(join(declarations, 'messaging.d.ts'), 'utf8').match(/(?<=^ {4}(get )?)\w+(?=\()/gm);
const record = {
  version: SDK_VERSION,
  exports: exportedNames(join(declarations, 'index.d.ts')),
  methods: [...new Set(publicMethods)],
  surface: surfaceOf(sdk),
  errors: Object.fromEntries(await Promise.all(answers.map(errorFor))),
};
const file = 'test/library/newest-sdk.json';
writeFileSync(file, JSON.stringify(record));
execFileSync('npx', ['biome', 'format', '--write', file], { stdio: 'inherit' });
