// A span for each single send, from its caller to FCM's answer, once the host program has set up OpenTelemetry.
import type { Span } from '@opentelemetry/api';
import { PushpaceError } from '../contract/errors.js';
import type { Receipt, SingleRequest, SingleResult } from '../contract/singles.js';
import { lanes } from '../contract/states.js';
import loadApi from './opentelemetry.cjs';

/** Where every copy of the API keeps the SDK that has been registered. */
const registry = Symbol.for('opentelemetry.js.api.1');
/** A backlog can be a million messages long, and a span is larger than a message. */
const maxOpenSpans = 10_000;

let openSpans = 0;

function apiIfUsed() {
  return (globalThis as { [registry]?: { trace?: unknown } })[registry]?.trace ? loadApi() : undefined;
}

/** Runs `work` as part of the trace that a request's `traceparent` names, if any. */
export function inTraceOf<T>(headers: Record<string, unknown>, work: () => T): T {
  const api = apiIfUsed();
  return api ? api.context.with(api.propagation.extract(api.context.active(), headers), work) : work();
}

/** It holds no target, user id or text, nor FCM's words, which may quote them. */
export class SendSpan {
  #span: Span | undefined;

  private constructor(span: Span) {
    this.#span = span;
    openSpans++;
  }

  /** Gives nothing unless the send is being recorded. */
  static start({ kind, lane }: SingleRequest): SendSpan | undefined {
    const api = apiIfUsed();
    if (!api || openSpans >= maxOpenSpans) return undefined;
    const attributes = { 'messaging.system': 'fcm', 'pushpace.target_kind': kind, 'pushpace.priority': lanes[lane] };
    const span = api.trace.getTracer('pushpace').startSpan('pushpace.send', { kind: api.SpanKind.CLIENT, attributes });
    return span.isRecording() ? new SendSpan(span) : undefined;
  }

  stored({ id, repeat }: Receipt): void {
    this.#span?.setAttributes({ 'pushpace.id': id, 'pushpace.repeat': repeat }).addEvent('stored');
  }

  settled({ outcome, reason, attempts, maybeSent, messageId, status }: SingleResult): void {
    this.#span?.setAttributes({
      'pushpace.outcome': outcome,
      'pushpace.reason': reason,
      'pushpace.attempts': attempts,
      'pushpace.maybe_sent': maybeSent,
      'messaging.message.id': messageId,
      'http.response.status_code': outcome === 'accepted' ? 200 : status,
    });
    const isError = outcome === 'failed' || outcome === 'expired' || outcome === 'unknown';
    this.#end(isError ? (reason ?? outcome) : undefined);
  }

  failed(error: unknown): void {
    this.#end(error instanceof PushpaceError ? error.code : 'aborted');
  }

  /** This process will not learn how it ends. */
  left(): void {
    this.#span?.setAttribute('pushpace.outcome', 'pending');
    this.#end();
  }

  #end(errorType?: string): void {
    const span = this.#span;
    if (!span) return;
    this.#span = undefined;
    openSpans--;
    if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: loadApi().SpanStatusCode.ERROR });
    span.end();
  }
}
