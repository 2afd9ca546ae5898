// Urgent single sends, each stamped as it is handed over, beside a bulk campaign that outlasts them.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSender } from 'pushpace';
import { callAtRate, preciseNow, printResult, readJob } from '../lib/job.js';
import { messageAt, messages } from '../lib/workload.js';

const { settings, bulkFile, bulkSize, rate, seconds, settleMs } = readJob();
const sender = await createSender(settings);
const campaign = await sender.campaign({ message: messages.plain, to: { files: [bulkFile] } });
await sleep(settleMs);

const urgent = await callAtRate({ rate, seconds }, async (index) => {
  const message = { ...messageAt(bulkSize + index), data: { handedOverAt: String(Math.round(preciseNow() * 1000)) } };
  assert.equal((await sender.send(message, { priority: 'urgent' })).outcome, 'accepted');
});

await campaign.cancel();
const { accepted, cancelled } = await campaign.done();
assert.ok(cancelled > 0, 'The bulk campaign ended before the urgent messages did');
printResult({ urgent, bulk: accepted });
await sender.close();
