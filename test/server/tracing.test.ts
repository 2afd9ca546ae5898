import { execFileSync } from 'node:child_process';
import { propagation, context as spans, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { createSender } from '../../src/library/index.js';
import { hello, until } from '../support/harness.js';
import { sendKey, serverFor } from './support.js';

/** Sets OpenTelemetry up as a host program does. Returns a function that lists the spans that have ended. */
function tracingFor({ onTestFinished }) {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  onTestFinished(() => {
    for (const api of [trace, spans, propagation]) api.disable();
  });
  return () => exporter.getFinishedSpans().filter(({ name }) => name === 'pushpace.send');
}

const traceparent = (digit, flags = '01') => ({ traceparent: `00-${digit.repeat(32)}-${digit.repeat(16)}-${flags}` });

test("a server carries a caller's trace to FCM's answer, even when it replied before that", async (context) => {
  const { expect } = context;
  const ended = tracingFor(context);
  const { send, call, run, emulator } = await serverFor(context, { fcm: { latencyMs: 50 } });
  const [first, second, third, ...others] = makeTokens(10);
  const { headers } = await send(first, traceparent('1'));
  await send(second, traceparent('2', '00'));
  await run({ message: hello, to: { rows: others } });
  emulator.update({ faults: [{ answer: 'third-party-auth' }] });
  expect((await call('POST', '/api/messages', { message: { token: third } }, traceparent('3'))).status).toBe(202);

  await until(() => ended().length === 2);
  expect(ended()).toMatchObject([
    {
      parentSpanContext: { traceId: '1'.repeat(32), spanId: '1'.repeat(16) },
      attributes: { 'pushpace.id': headers.get('pushpace-id'), 'pushpace.outcome': 'accepted', 'pushpace.attempts': 1 },
      events: [{ name: 'stored' }],
      status: { code: 0 },
    },
    {
      parentSpanContext: { traceId: '3'.repeat(32) },
      attributes: { 'error.type': 'THIRD_PARTY_AUTH_ERROR', 'http.response.status_code': 401 },
      status: { code: 2 },
    },
  ]);
  expect(JSON.stringify(ended().map(({ attributes }) => attributes))).not.toContain(first);
});

test("the library's sends are children of the active span, and one that is refused ends too", async (context) => {
  const ended = tracingFor(context);
  const { server, emulator } = await serverFor(context);
  const local = { endpoint: emulator.url, ramp: '0s', threads: 0 };
  for (const options of [local, { server: server.url, apiKey: sendKey }]) {
    const sender = await createSender(options);
    const parent = await trace.getTracer('shop').startActiveSpan('checkout', async (span) => {
      await sender.send({ token: 'abc' }, { key: 'order' });
      await sender.send({ token: 'other' }, { key: 'order' }).catch(() => {});
      return { spanId: span.spanContext().spanId };
    });
    await sender.close();
    context.expect(ended().slice(-2)).toMatchObject([
      { parentSpanContext: parent, attributes: { 'pushpace.outcome': 'accepted' } },
      { parentSpanContext: parent, attributes: { 'error.type': 'conflict' } },
    ]);
  }
});

test('a program that does not trace never loads OpenTelemetry', ({ expect }) => {
  const program = `
    const { SendSpan, inTraceOf } = await import('${new URL('../../dist/client/tracing.js', import.meta.url)}');
    inTraceOf({}, () => SendSpan.start({ kind: 'token', lane: 0 }));
    const { cache } = (await import('node:module')).createRequire(process.cwd() + '/');
    console.log(Object.keys(cache).filter((path) => path.includes('@opentelemetry')).length);`;
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', program], { encoding: 'utf8' })).toBe('0\n');
});
