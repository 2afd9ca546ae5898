// The thread that holds the engine and the store.
import { parentPort } from 'node:worker_threads';
import type { Settings } from '../../contract/settings.js';
import { openService, type ServiceEvent } from '../../service/index.js';
import { Peer } from './peer.js';

const peer = new Peer((frame) => parentPort?.postMessage(frame), {
  async entry(settings: Settings, tell: (event: ServiceEvent) => Promise<void>) {
    const { listen, ...operations } = await openService(settings);
    listen((event) => void tell(event));
    return operations;
  },
});
parentPort?.on('message', (frame) => peer.receive(frame));
