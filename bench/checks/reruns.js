// How much longer a launch takes when its audience must be compared with an earlier campaign's. Nothing is sent.
//   node bench/checks/reruns.js [recipients = 1000000]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { resolveSettings } from '../../dist/contract/settings.js';
import { tokenAt } from '../../dist/emulator/tokens.js';
import { openService } from '../../dist/service/index.js';

const size = Number(process.argv[2] ?? 1_000_000);
const maxAddedMs = 2000;
const folder = mkdtempSync(join(tmpdir(), 'pushpace-reruns-'));

function writeList(first) {
  const path = join(folder, `${first}.csv`);
  const rows = Array.from({ length: size }, (_, n) => `${tokenAt(first + n)},N${first + n}`);
  writeFileSync(path, `token,name\n${rows.join('\n')}\n`);
  return { files: [path] };
}

const place = { store: join(folder, 'store.db'), projectId: 'demo', endpoint: 'http://127.0.0.1:9' };
const service = await openService(resolveSettings({ options: place }));

async function launch(message, to) {
  const startedMs = performance.now();
  const launched = await service.launch((await service.prepare({ message, to })).draft);
  return { ...launched, ms: performance.now() - startedMs };
}

try {
  const changed = Math.ceil(size / 100);
  const [list, nextExport] = [writeList(0), writeList(changed)];
  for (const title of ['Hello', 'Hello {{ name }}']) {
    const message = { notification: { title } };
    const first = await launch(message, list);
    const second = await launch(message, nextExport);
    assert.deepEqual(second.difference, { added: changed, removed: changed });
    const addedMs = Math.round(second.ms - first.ms);
    console.log(`"${title}": ${Math.round(first.ms)} ms to launch, and ${addedMs} ms more to resume from a new export`);
    if (addedMs > maxAddedMs) process.exitCode = 1;
  }
} finally {
  await service.close();
  rmSync(folder, { recursive: true });
}
