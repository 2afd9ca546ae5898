// One large request to a server, in a process of its own, so that it does not hold up the calls that are being timed.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { printResult, readJob } from '../lib/job.js';

const { url, apiKey, path, file, body, method = body ? 'PUT' : file ? 'POST' : 'GET' } = readJob();
const type = body ? { 'content-type': 'application/json' } : file && { 'content-type': 'application/octet-stream' };
const call = request(new URL(path, url), { method, headers: { authorization: `Bearer ${apiKey}`, ...type } });
if (file) createReadStream(file).pipe(call);
else call.end(JSON.stringify(body));
const [response] = await once(call, 'response');
assert.ok(response.statusCode < 300, `${path} answered ${response.statusCode}`);

let lines = 0;
if (!file)
  for await (const bytes of response) for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
printResult(file ? await json(response) : { lines });
