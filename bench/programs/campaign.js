// A campaign through the library, from rows that a generator makes.
import { createSender } from 'pushpace';
import { measure, printResult, readJob } from '../lib/job.js';
import { messages, rowAt, tokenAt } from '../lib/workload.js';

const { settings, size, kind } = readJob();
const sender = await createSender(settings);

function* rows() {
  for (let index = 0; index < size; index++) yield kind === 'personalised' ? rowAt(index) : tokenAt(index);
}

printResult(
  await measure(async () => {
    const campaign = await sender.campaign({ message: messages[kind], to: rows() });
    return (await campaign.done()).accepted;
  }),
);
await sender.close();
