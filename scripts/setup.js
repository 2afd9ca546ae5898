// Lets `npm test`, `npm run demo` and `npm run bench` work in a fresh clone.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const root = new URL('..', import.meta.url);
if (!existsSync(new URL('node_modules/.package-lock.json', root))) {
  execSync('npm ci --include=dev', { cwd: root, stdio: ['ignore', 2, 2] });
}
await import('./build.js');
