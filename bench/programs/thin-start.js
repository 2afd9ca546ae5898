// How long the thin client takes to load, and then to reach its server.
import { printResult, readJob } from '../lib/job.js';

const { settings, entry } = readJob();
const startMs = performance.now();
const library = await import(entry);
// `createSender` loads this by itself, together with its first request.
await import('../../dist/client/http/sender.js');
const loadedMs = performance.now();
const message = { token: 'a-token', data: { code: '123456' } };
if (library.createSender) await (await library.createSender(settings)).send(message);
else await library.getMessaging({ name: 'bench', options: {} }, settings).send(message);
printResult({ loadMs: loadedMs - startMs, firstSendMs: performance.now() - loadedMs });
