// A campaign through the library, from rows in memory.
import { createSender } from 'pushpace';
import { measure, printResult, readJob } from '../lib/job.js';
import { messages, rowAt, tokenAt } from '../lib/workload.js';

const { settings, size, kind } = readJob();
const to = Array.from({ length: size }, (_, index) => (kind === 'personalised' ? rowAt(index) : tokenAt(index)));
const sender = await createSender(settings);

printResult(
  await measure(async () => {
    const campaign = await sender.campaign({ message: messages[kind], to });
    return (await campaign.done()).accepted;
  }),
);
await sender.close();
