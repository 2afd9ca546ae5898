import type { Refusal, RefusalKind, Verdict } from './transport.js';

const maxKeptBodyChars = 4096;
const maxDetailChars = 300;
const maxRetryAfterMs = 24 * 3600_000;
const accepted = /^\{\s*"name":\s*"([^"\\]*)"\s*\}\s*$/;
const badToken = /not a valid FCM registration token|invalid registration token/i;
const targetFields = new Set(['message.token', 'message.fid']);

type Fields = Record<string, unknown>;

/** The parts of Google's error envelope that decide anything. A part that is missing is empty. */
interface Envelope {
  message: string;
  status: string;
  fcmCode: string;
  apnsReason: string;
  infoReason: string;
  quota: Fields;
  fieldViolations: Fields[];
  quotaViolations: Fields[];
}

type Reading = [kind: RefusalKind, reason: string, detail?: string];

/** Reads one answer of `messages:send`. An accepted message whose name cannot be read has the name `''`. */
export function readAnswer(status: number, body: string, retryAfter: string | undefined, nowMs: number): Verdict {
  if (status === 200) return readName(body);
  const envelope = readEnvelope(body);
  const [kind, reason, detail = describe(status, envelope)] = classify(status, envelope);
  const refusal: Refusal = { kind, reason, detail: safeLine(detail), status, body: body.slice(0, maxKeptBodyChars) };
  const retryAfterMs = readRetryAfter(retryAfter, nowMs);
  if (retryAfterMs !== undefined) refusal.retryAfterMs = retryAfterMs;
  const quotaPerMinute = Number(envelope.quota.quota_limit_value);
  const perMinute = /\bmin\b/.test(text(envelope.quota.quota_unit) || 'min');
  if (kind === 'quota' && perMinute && Number.isSafeInteger(quotaPerMinute) && quotaPerMinute > 0) {
    refusal.quotaPerMinute = quotaPerMinute;
  }
  return refusal;
}

export function readName(body: string): string {
  return accepted.exec(body)?.[1] ?? text(parse(body).name);
}

/** Makes another party's words fit for a log: one short line, with anything as long as a token or key cut. */
export function safeLine(words: string): string {
  const line = words
    .replace(/[\p{Cc}\s]+/gu, ' ')
    .replace(/[\w:+=-]{64,}/g, (secret) => `${secret.slice(0, 8)}…`)
    .trim();
  return line.length > maxDetailChars ? `${line.slice(0, maxDetailChars - 1)}…` : line;
}

function classify(status: number, envelope: Envelope): Reading {
  const { fcmCode, apnsReason } = envelope;
  const reason = fcmCode || envelope.infoReason || envelope.status || `HTTP_${status}`;
  if (status >= 500 || status === 408 || status === 499) return ['unclear', reason];
  if (status === 429) return [whichRate(envelope), reason];
  if (fcmCode === 'UNREGISTERED') return ['unregistered', reason];
  if (fcmCode === 'SENDER_ID_MISMATCH') return ['other-project', reason];
  // The text of this answer can blame our OAuth token, so it is not repeated.
  if (fcmCode === 'THIRD_PARTY_AUTH_ERROR' || fcmCode === 'APNS_AUTH_ERROR' || (status === 401 && apnsReason)) {
    const cause = apnsReason ? ` (${apnsReason})` : '';
    return ['refused', 'THIRD_PARTY_AUTH_ERROR', `The project's APNs or web push key was refused${cause}`];
  }
  // BadDeviceToken also results from mixing up Apple's sandbox and production, so the token may be alive.
  if (apnsReason) return ['refused', reason, `APNs refused the message: ${apnsReason}`];
  if (status === 400) return [blamesTarget(envelope) ? 'malformed' : 'payload', reason];
  if (status === 413) return ['payload', reason];
  if (status === 404) {
    return ['not-found', reason, `Check the project id and the endpoint. ${describe(status, envelope)}`];
  }
  if (status === 421) return ['unclear', reason];
  if (status < 400 || [401, 403, 405, 407].includes(status)) return ['project', reason];
  return ['refused', reason];
}

function blamesTarget({ message, fieldViolations }: Envelope): boolean {
  // A complaint about another field may quote the user's own text, so the wording counts only when no field is named.
  if (fieldViolations.length === 0) return badToken.test(message);
  return fieldViolations.some(({ field, description }) =>
    field ? targetFields.has(text(field)) : badToken.test(text(description)),
  );
}

function whichRate({ infoReason, message, quotaViolations }: Envelope): RefusalKind {
  if (infoReason === 'RATE_LIMIT_EXCEEDED' || /quota metric/i.test(message)) return 'quota';
  const words = quotaViolations.map(({ subject, description }) => `${text(subject)} ${text(description)}`);
  return /device|topic/i.test(`${message} ${words.join(' ')}`) ? 'target-rate' : 'overload';
}

function describe(status: number, { message, fieldViolations }: Envelope): string {
  const field = text(fieldViolations[0]?.field);
  const words = text(fieldViolations[0]?.description) || message;
  if (!words) return `FCM answered ${status} with no readable error`;
  return field && !words.includes(field) ? `${field}: ${words}` : words;
}

function readEnvelope(body: string): Envelope {
  const error = fields(parse(body).error);
  const details = list(error.details);
  const detail = (type: string) => details.find((each) => text(each['@type']).endsWith(`.${type}`)) ?? {};
  const info = detail('ErrorInfo');
  return {
    message: text(error.message),
    status: code(error.status),
    fcmCode: code(detail('FcmError').errorCode),
    apnsReason: code(detail('ApnsError').reason),
    infoReason: code(info.reason),
    quota: fields(info.metadata),
    fieldViolations: list(detail('BadRequest').fieldViolations),
    quotaViolations: list(detail('QuotaFailure').violations),
  };
}

function readRetryAfter(header: string | undefined, nowMs: number): number | undefined {
  const value = header?.trim() ?? '';
  if (/^\d+(\.\d+)?$/.test(value)) return Math.min(Math.ceil(Number(value) * 1000), maxRetryAfterMs);
  // Date.parse finds a date in almost anything, and every HTTP date has a time of day and is in GMT.
  if (!/\d\d:\d\d:\d\d/.test(value)) return undefined;
  const waitMs = Date.parse(/(GMT|UTC|Z|[+-]\d\d:?\d\d)$/.test(value) ? value : `${value} GMT`) - nowMs;
  return Number.isNaN(waitMs) ? undefined : Math.min(Math.max(waitMs, 0), maxRetryAfterMs);
}

function parse(body: string): Fields {
  try {
    return fields(JSON.parse(body));
  } catch {
    return {};
  }
}

const fields = (value: unknown): Fields => (typeof value === 'object' && value !== null ? (value as Fields) : {});
const list = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fields) : []);
const text = (value: unknown): string => (typeof value === 'string' ? value : '');
const code = (value: unknown): string => (/^\w{1,63}$/.test(text(value)) ? text(value) : '');
