// Load for the server: REST batches, or single requests to the FCM-compatible endpoint.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { openPoster } from '../lib/http1.js';
import { callFrom, measure, printResult, readJob } from '../lib/job.js';
import { bodyOf, messageAt, sendPath } from '../lib/workload.js';

const { url, apiKey, route, callers, size, seconds, kind } = readJob();
const batchSize = 500;
const fullBacklogWaitMs = 1000;

// One after another, as a burst would overflow the server's queue of new connections.
const idle = [];
while (idle.length < callers) idle.push(await openPoster(url, apiKey));

async function post(path, json) {
  const poster = idle.shift();
  const answer = await poster(path, json);
  idle.push(poster);
  return answer;
}

async function sendOne(index) {
  const { status, body } = await post(sendPath, bodyOf(messageAt(index, kind)));
  assert.equal(status, 200, body);
}

async function sendBatches() {
  let taken = 0;
  await callFrom({ callers, size: size && Math.ceil(size / batchSize), seconds }, async (batch) => {
    const from = batch * batchSize;
    const length = size ? Math.min(batchSize, size - from) : batchSize;
    let messages = Array.from({ length }, (_, index) => messageAt(from + index, kind));
    while (messages.length > 0) {
      const { status, body } = await post('/api/messages/batch', JSON.stringify({ messages }));
      if (status !== 429) {
        assert.equal(status, 202, body);
        const receipt = JSON.parse(body);
        const errors = receipt.results.map(({ error }) => error);
        for (const error of errors) assert.ok(!error || error.code === 'backlog-full', error?.message);
        taken += receipt.taken;
        messages = messages.filter((_, index) => errors[index]);
      }
      if (messages.length > 0) await sleep(fullBacklogWaitMs);
    }
  });
  return taken;
}

printResult(await measure(route === 'batches' ? sendBatches : () => callFrom({ callers, size, seconds }, sendOne)));
process.exit();
