import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import openapiTS, { astToString } from 'openapi-typescript';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { checkSchema } from './replies.js';
import { serverFor } from './support.js';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

test('a client that is generated from the document type-checks, sends a file and reads its results', async (context) => {
  const { server, call, folder, emulator } = await serverFor(context);
  const { json: document } = await call('GET', '/api/openapi.json');
  const ids = Object.values(document.paths).flatMap((path) => Object.values(path).map((entry) => entry.operationId));
  expect(new Set(ids.filter(Boolean)).size).toBe(ids.length);

  // It also validates the document, and refuses a reference that leads nowhere.
  writeFileSync(join(folder, 'api.ts'), astToString(await openapiTS(document)));
  const program = join(folder, 'program.ts');
  copyFileSync(pathOf('fixtures/generated-client.ts'), program);
  symlinkSync(pathOf('../../node_modules'), join(folder, 'node_modules'));
  const options = { strict: true, skipLibCheck: true, types: [], lib: ['lib.es2023.d.ts', 'lib.webworker.d.ts'] };
  const problems = ts.getPreEmitDiagnostics(ts.createProgram([program], options));
  expect(problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([]);

  const { sendFromFile } = await import('./fixtures/generated-client.js');
  const { key } = (await call('POST', '/api/keys', { name: 'cms', scope: 'campaigns' })).json;
  const [first, second] = makeTokens(2);
  const results = await sendFromFile(server.url, key, `token,name,locale\n${first},Ann,en\n${second},Rui,pt\n`);
  expect(results).toMatchObject([first, second].map((target) => ({ target, outcome: 'accepted', file: 'fans.csv' })));
  for (const record of results) checkSchema({ $ref: '#/components/schemas/ResultRecord' }, record, 'A result');
  expect(emulator.ledger.requests).toBe(2);
});
