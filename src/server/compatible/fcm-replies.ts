// What the FCM-compatible endpoint says. The Admin SDKs act on these answers: they send again after a 503 (Python after
// a 500 too), and tell their callers to delete the token after a JSON 404. So a message that was taken never gets the
// former, and only a dead target gets the latter.
import type { OutgoingHttpHeaders } from 'node:http';
import { PushpaceError } from '../../contract/errors.js';
import type { SingleResult } from '../../contract/singles.js';
import type { Reply } from '../http/front.js';
import { type RefusalCode, refusalOf } from '../http/refusals.js';
import type { HeldAnswer } from '../waiting-requests.js';

const json = 'application/json; charset=UTF-8';

function failure(code: number, status: string, message: string, headers: OutgoingHttpHeaders, fcmCode?: string): Reply {
  const details = fcmCode && [{ '@type': 'type.googleapis.com/google.firebase.fcm.v1.FcmError', errorCode: fcmCode }];
  return {
    status: code,
    headers: { 'content-type': json, ...headers },
    body: JSON.stringify({ error: { code, message, status, details } }),
  };
}

/** None is NOT_FOUND, INVALID_ARGUMENT or PERMISSION_DENIED, which callers take as a verdict on the token. */
const rpcStatuses: Partial<Record<RefusalCode, string>> = {
  unauthorized: 'UNAUTHENTICATED',
  conflict: 'ALREADY_EXISTS',
  'backlog-full': 'RESOURCE_EXHAUSTED',
  halted: 'UNAVAILABLE',
  'store-failed': 'UNAVAILABLE',
  closed: 'UNAVAILABLE',
  internal: 'INTERNAL',
};

/** pushpace's own refusal, which says nothing about the message or its target. */
export function refusedReply(error: unknown): Reply {
  const { status, code, message, headers } = refusalOf(error);
  const fcmCode = code === 'backlog-full' ? 'QUOTA_EXCEEDED' : undefined;
  const rpcStatus = rpcStatuses[code] ?? 'FAILED_PRECONDITION';
  return failure(status === 404 ? 400 : status, rpcStatus, message, { ...headers, 'pushpace-refused': code }, fcmCode);
}

/** A message that FCM would refuse too, in the way that FCM would. */
export const badMessageReply = (message: string) =>
  failure(400, 'INVALID_ARGUMENT', message, { 'pushpace-refused': 'invalid-input' });

export const slowBodyReply = () =>
  failure(408, 'DEADLINE_EXCEEDED', 'The body took too long to arrive. Nothing was taken', {});

export function answerReply(answer: HeldAnswer, project: string): Reply {
  switch (answer.kind) {
    case 'settled':
      return settledReply(answer.result, project);
    case 'stored': {
      const { id } = answer.receipt;
      const headers = { 'content-type': json, 'pushpace-id': id, 'pushpace-outcome': 'queued' };
      return { status: 200, headers, body: nameBody(ownName(project, id)) };
    }
    case 'failed':
      return isUnsure(answer.error) ? unsureReply() : refusedReply(answer.error);
    case 'stalled':
      return unsureReply();
  }
}

const isUnsure = (error: unknown) => error instanceof PushpaceError && error.maybeDone;

function unsureReply(): Reply {
  const message =
    "pushpace's store has not answered, and may have taken the message. Repeat it only with its Idempotency-Key";
  return failure(504, 'DEADLINE_EXCEEDED', message, {});
}

const ownName = (project: string, id: string) => `projects/${project}/messages/pushpace-${id}`;
const nameBody = (name: string) => `{\n  "name": ${JSON.stringify(name)}\n}\n`;

function settledReply(result: SingleResult, project: string): Reply {
  const { id, outcome, reason, detail, status, body, retryAfterMs } = result;
  const headers: OutgoingHttpHeaders = { 'content-type': json, 'pushpace-id': id, 'pushpace-outcome': outcome };
  if (outcome === 'accepted') return { status: 200, headers, body: nameBody(result.messageId || ownName(project, id)) };
  if (reason === 'known-dead')
    return failure(404, 'NOT_FOUND', 'Requested entity was not found.', headers, 'UNREGISTERED');

  const summary = `The message ended as ${outcome}: ${detail ?? reason}`;
  if (outcome === 'cancelled' || outcome === 'skipped') return failure(409, 'ABORTED', summary, headers);
  if (!status || status < 400 || body === undefined) {
    if (outcome === 'expired') return failure(504, 'DEADLINE_EXCEEDED', summary, headers);
    return failure(502, 'UNKNOWN', summary, headers);
  }
  headers['pushpace-fcm-status'] = status;
  if (status === 404 && outcome !== 'dead') return failure(502, 'UNKNOWN', summary, headers);
  if (!body.trimStart().startsWith('{')) headers['content-type'] = 'text/plain; charset=UTF-8';
  if (status === 500 || status === 503) return { status: 502, headers, body };
  if (retryAfterMs !== undefined) headers['retry-after'] = String(Math.ceil(retryAfterMs / 1000));
  return { status, headers, body };
}
