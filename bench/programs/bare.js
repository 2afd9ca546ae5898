// A bare node:http2 loop, which stores, paces and retries nothing: what the machine and Node allow.
import assert from 'node:assert/strict';
import { AsyncResource } from 'node:async_hooks';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { callFrom, measure, printResult, readJob } from '../lib/job.js';
import { bearer, bodyOf, makeTokens, messages, sendPath } from '../lib/workload.js';

const job = isMainThread ? readJob() : workerData;
const batchSize = 200;
const batchesPerThread = 4;
const streams = 100;
const headers = {
  ':method': 'POST',
  ':path': sendPath,
  authorization: `Bearer ${bearer}`,
  'content-type': 'application/json',
};
const [head, tail] = bodyOf({ token: '@', ...messages.plain }).split('@');

/** Sends one batch on one connection, keeping its streams full. */
function sendBatch(session, tokens) {
  return new Promise((resolve) => {
    let sent = 0;
    let answered = 0;
    const onResponse = (response) => assert.equal(response[':status'], 200);
    const onClose = () => (++answered === tokens.length ? resolve() : sent < tokens.length && sendNext());
    function sendNext() {
      const stream = session.request(headers).on('response', onResponse).on('close', onClose);
      stream.resume().end(head + tokens[sent++] + tail);
    }
    while (sent < Math.min(streams, tokens.length)) sendNext();
  });
}

const dial = () =>
  Array.from({ length: batchesPerThread }, () => connect(job.settings.endpoint, { ca: readFileSync(job.settings.ca) }));

/** A lane is a function that sends one batch. */
function lanesHere() {
  return dial().map((session) => (tokens) => sendBatch(session, tokens));
}

async function lanesInThread() {
  const worker = new Worker(new URL(import.meta.url), { workerData: job });
  await once(worker, 'message');
  const waiting = [];
  worker.on('message', (lane) => waiting[lane]());
  return Array.from({ length: batchesPerThread }, (_, lane) => (tokens) => {
    worker.postMessage({ lane, tokens });
    return new Promise((resolve) => {
      waiting[lane] = resolve;
    });
  });
}

if (isMainThread) {
  const tokens = makeTokens(job.size);
  const idle =
    job.threads > 1 ? (await Promise.all(Array.from({ length: job.threads }, lanesInThread))).flat() : lanesHere();
  const send = () =>
    callFrom({ callers: idle.length, size: Math.ceil(job.size / batchSize) }, async (batch) => {
      const lane = idle.pop();
      await lane(tokens.slice(batch * batchSize, (batch + 1) * batchSize));
      idle.push(lane);
    });
  printResult(await measure(() => send().then(() => job.size)));
  process.exit();
} else {
  // The change that pushpace makes in its sending threads: no deprecation wrappers for each request.
  if (job.quickBind) {
    AsyncResource.prototype.bind = function (callback, thisArg) {
      return (...args) => this.runInAsyncScope(callback, thisArg, ...args);
    };
  }
  const lanes = lanesHere();
  parentPort.on('message', ({ lane, tokens }) => lanes[lane](tokens).then(() => parentPort.postMessage(lane)));
  parentPort.postMessage('ready');
}
