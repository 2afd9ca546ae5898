// The Admin SDK look-alike, given all its tokens in one call. Unless it is warm, its time includes opening its sender.
import { getMessaging } from 'pushpace/admin';
import { measure, printResult, readJob, timeWarm } from '../lib/job.js';
import { makeTokens, messageAt, messages } from '../lib/workload.js';

const { settings, size, kind = 'plain', warm } = readJob();
const messaging = getMessaging({ name: 'bench', options: {} }, settings);
const tokens = makeTokens(size);
// A multicast has one message for all, so personalised ones go through sendEach.
const each = kind === 'personalised' && tokens.map((_, index) => messageAt(index, kind));

async function send() {
  const response = await (each
    ? messaging.sendEach(each)
    : messaging.sendEachForMulticast({ ...messages[kind], tokens }));
  if (response.failureCount > 0) throw response.responses.find(({ error }) => error).error;
  return response.successCount;
}

printResult(await (warm ? timeWarm(warm, send) : measure(send)));
