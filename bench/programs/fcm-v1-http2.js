// fcm-v1-http2 with its defaults: ten connections of 100 streams.
import { createRequire } from 'node:module';
import Client from 'fcm-v1-http2';
import { measure, printResult, readJob } from '../lib/job.js';
import { redirectHttp2 } from '../lib/redirect.js';
import { bearer, makeTokens, messages, projectId } from '../lib/workload.js';

const { settings, size } = readJob();

redirectHttp2(settings);
const { google } = createRequire(import.meta.resolve('fcm-v1-http2'))('googleapis');
google.auth.JWT.prototype.authorize = (callback) => callback(null, { access_token: bearer });
const client = new Client({ serviceAccount: { project_id: projectId } });
const tokens = makeTokens(size);

printResult(await measure(() => client.sendMulticast(messages.plain, tokens).then(() => size)));
