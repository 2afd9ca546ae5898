import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { tempFolder } from './support/harness.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const listening = `const net = await import('node:net');
  const server = net.createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));`;
const bodies = {
  timer: 'setInterval(() => {}, 60_000);',
  socket: `${listening} net.connect(server.address().port, '127.0.0.1');`,
  tidy: `${listening} server.close(); clearInterval(setInterval(() => {}, 60_000));`,
};

test("the suite's own configuration fails a file that leaks, and no other", async (context) => {
  const folder = tempFolder(context);
  for (const [name, body] of Object.entries(bodies))
    writeFileSync(join(folder, `${name}.test.js`), `test('it', async () => { ${body} });`);
  const config = join(folder, 'vitest.config.mjs');
  writeFileSync(
    config,
    `import suite from ${JSON.stringify(join(root, 'vitest.config.js'))};
    export default { test: { ...suite.test, globals: true, globalSetup: [], maxWorkers: 1, dir: ${JSON.stringify(folder)}, include: ['*.test.js'] } };`,
  );
  const report = join(folder, 'report.json');
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--config', config, '--reporter=json', '--outputFile', report];
  await expect(promisify(execFile)(process.execPath, args, { cwd: root })).rejects.toMatchObject({ code: 1 });

  const { testResults } = JSON.parse(readFileSync(report, 'utf8'));
  const resultOf = (file) => testResults.find(({ name }) => name.endsWith(`${file}.test.js`));
  expect(resultOf('timer').message).toMatch(/left open: Timeout\./);
  expect(resultOf('socket').message).toMatch(/left open: .*TCPSocketWrap/);
  expect(resultOf('tidy').status).toBe('passed');
});
