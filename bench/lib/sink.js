// The sink: Debian's h2o with a fixed answer. A Node server would cost as much as the senders and hide their differences.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { makeCertificate, makeServiceAccount } from '../../dist/emulator/index.js';
import { freePort, start, startProgram } from './processes.js';
import { bearer, projectId } from './workload.js';

const accepted = { name: `projects/${projectId}/messages/0:1700000000000000%0123456789abcdef` };
const unavailable = { error: { code: 503, message: 'The service is currently unavailable.', status: 'UNAVAILABLE' } };
const toMs = (micros) => micros / 1000;
const answer = (status, body) =>
  `[${status}, {'content-type' => 'application/json', 'content-length' => '${JSON.stringify(body).length}'}, ['${JSON.stringify(body)}']]`;

// Nothing fails after the first `size` requests, so that the retries end the run.
const handler = ({ size, failEvery, stamped }) => `
count = failed = first = last = mark = bytes = 0
waits = []
accepted = ${answer(200, accepted)}
unavailable = ${answer(503, unavailable)}
proc do |env|
  if env['REQUEST_METHOD'] == 'GET'
    [200, {}, [([count, failed, first, last, mark, bytes] + waits).map { |figure| figure.to_i }.join(' ')]]
  else
    count += 1
    last = Time.now.to_f * 1000000
    body = env['rack.input'].read if count == 1 || ${stamped}
    first, bytes = last, body.bytesize if count == 1
    if ${stamped}
      at = body.index('"handedOverAt":"')
      waits << last - body[at + 16, 16].to_f if at
    end
    mark = last if count <= ${size}
    if ${failEvery ? `count <= ${size} && count % ${failEvery} == 0` : 'false'}
      failed += 1
      unavailable
    else
      accepted
    end
  end
end`;

async function startTokenEndpoint(scope) {
  const server = createServer((request, response) => {
    request.resume();
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ access_token: bearer, expires_in: 3600, token_type: 'Bearer' }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** This h2o's mruby cannot sleep, so latency comes from a relay in front of it. */
async function startRelay(scope, port, latencyMs) {
  const relay = startProgram(scope, 'relay', { port, latencyMs });
  return Number(await relay.until('the relay', () => relay.stdout));
}

/**
 * Gives the settings that reach it, and a count of what arrived. Of the first `size` requests, each `failEvery`th gets
 * 503. With `stamped`, it notes how long ago each `handedOverAt` in a body was, given in Unix microseconds.
 */
export async function startSink(scope, { size = 0, failEvery, latencyMs, stamped = false } = {}) {
  if (spawnSync('h2o', ['--version']).error) {
    throw new Error('h2o is not installed, and it is the sink for this case. On Debian: apt-get install h2o');
  }
  const { key, cert } = await makeCertificate();
  const ca = scope.write('cert.pem', cert);
  const [port, plainPort] = [await freePort(), await freePort()];
  const ssl = { 'certificate-file': ca, 'key-file': scope.write('key.pem', key), 'ocsp-update-interval': 0 };
  const paths = { '/': { 'mruby.handler': handler({ size, failEvery, stamped }) } };
  const config = [
    'num-threads: 1',
    'max-connections: 10000',
    'http2-max-concurrent-requests-per-connection: 100',
    'http2-idle-timeout: 600',
    `listen: ${JSON.stringify({ host: '127.0.0.1', port, ssl })}`,
    `listen: ${JSON.stringify({ host: '127.0.0.1', port: plainPort })}`,
    `hosts: ${JSON.stringify({ default: { paths } })}`,
  ];
  const h2o = start(scope, 'h2o', ['-c', scope.write('h2o.conf', config.join('\n'))]);
  await h2o.until('h2o', () => h2o.stderr.includes('ready to serve'));

  const plainUrl = `http://127.0.0.1:${plainPort}`;

  /** Times are Unix milliseconds. `markAt` is when request number `size` came. */
  async function arrivals() {
    const text = await (await fetch(plainUrl)).text();
    const [count, failed, first, last, mark, bodyBytes, ...waits] = text.split(' ').map(Number);
    const [firstAt, lastAt, markAt] = [first, last, mark].map(toMs);
    return { count, failed, firstAt, lastAt, markAt, bodyBytes, waitsMs: waits.map(toMs) };
  }

  return {
    access: {
      projectId,
      endpoint: `https://127.0.0.1:${latencyMs ? await startRelay(scope, port, latencyMs) : port}`,
      ca,
      credentials: scope.write('key.json', makeServiceAccount(await startTokenEndpoint(scope), projectId)),
    },
    plainUrl,
    arrivals,
    /** Throws unless exactly this many requests were answered 200. */
    async expect(count) {
      const seen = await arrivals();
      assert.equal(seen.count - seen.failed, count, `The sink accepted ${seen.count - seen.failed}, not ${count}`);
      return seen;
    },
  };
}
