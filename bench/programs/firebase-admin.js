// firebase-admin at its best setting: four batches of 500 at a time.
import assert from 'node:assert/strict';
import { initializeApp } from 'firebase-admin/app';
import { getMessaging } from 'firebase-admin/messaging';
import { callFrom, measure, printResult, readJob, timeWarm } from '../lib/job.js';
import { redirectHttp2 } from '../lib/redirect.js';
import { bearer, makeTokens, messages, projectId } from '../lib/workload.js';

const { settings, size, warm } = readJob();
const batchSize = 500;

redirectHttp2(settings);
const credential = { getAccessToken: async () => ({ access_token: bearer, expires_in: 3600 }) };
const messaging = getMessaging(initializeApp({ projectId, credential }));
const all = makeTokens(size);

async function send() {
  await callFrom({ callers: 4, size: Math.ceil(size / batchSize) }, async (batch) => {
    const tokens = all.slice(batch * batchSize, (batch + 1) * batchSize);
    const { failureCount, responses } = await messaging.sendEachForMulticast({ ...messages.plain, tokens });
    if (failureCount > 0) assert.fail(responses.find(({ error }) => error).error);
  });
  return size;
}

printResult(await (warm ? timeWarm(warm, send) : measure(send)));
