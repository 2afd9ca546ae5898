// The entry point of a sending thread.
import { parentPort, workerData } from 'node:worker_threads';
import { type Order, Pool } from './pool.js';
import type { Route } from './route.js';

/** Small enough that the engine is refilling streams while this thread still has answers to read. */
const ANSWERS_PER_REPORT = 100;

const pool = new Pool(workerData as Route, (report) => parentPort?.postMessage(report), ANSWERS_PER_REPORT);

parentPort?.on('message', (order: Order) => {
  pool.take(order);
  if (order.type === 'close') parentPort?.close();
});
