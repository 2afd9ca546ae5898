// The peers hard-code Google's host, so every HTTP/2 session of theirs is opened at the sink instead. Any other way out
// is refused by preload.cjs, without which they do not start.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import http2 from 'node:http2';

export function redirectHttp2({ endpoint, ca }) {
  assert.ok(process.env.BENCH_USAGE_FILE, 'Run the peers through npm run bench, which keeps them on loopback');
  const { connect } = http2;
  const trusted = readFileSync(ca);
  http2.connect = (_, options) => connect(endpoint, { ...options, ca: trusted });
}
