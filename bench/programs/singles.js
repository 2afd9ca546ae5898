// Concurrent callers of the library's `send` or `enqueue`.
import assert from 'node:assert/strict';
import { createSender } from 'pushpace';
import { callFrom, measure, printResult, readJob } from '../lib/job.js';
import { messageAt } from '../lib/workload.js';

const { settings, method = 'send', kind, ...load } = readJob();
const sender = await createSender(settings);

const calls = {
  send: async (index) => assert.equal((await sender.send(messageAt(index, kind))).outcome, 'accepted'),
  enqueue: (index) => sender.enqueue(messageAt(index, kind), { whenFull: 'wait' }),
  both: (index) => calls[index % 2 ? 'send' : 'enqueue'](index),
};

printResult(
  await measure(async () => {
    const count = await callFrom(load, calls[method]);
    await sender.close();
    return count;
  }),
);
