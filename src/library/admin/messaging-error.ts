import { brandError } from '../../contract/error-brand.js';

/** The SDK's codes, without their prefix, for `hasCode`. */
export const MessagingErrorCode = {
  AUTHENTICATION_ERROR: 'authentication-error',
  DEVICE_MESSAGE_RATE_EXCEEDED: 'device-message-rate-exceeded',
  INSTALLATION_ID_NOT_REGISTERED: 'installation-id-not-registered',
  INTERNAL_ERROR: 'internal-error',
  INVALID_ARGUMENT: 'invalid-argument',
  INVALID_DATA_PAYLOAD_KEY: 'invalid-data-payload-key',
  INVALID_OPTIONS: 'invalid-options',
  INVALID_PACKAGE_NAME: 'invalid-package-name',
  INVALID_PAYLOAD: 'invalid-payload',
  INVALID_RECIPIENT: 'invalid-recipient',
  INVALID_REGISTRATION_TOKEN: 'invalid-registration-token',
  MESSAGE_RATE_EXCEEDED: 'message-rate-exceeded',
  MISMATCHED_CREDENTIAL: 'mismatched-credential',
  PAYLOAD_SIZE_LIMIT_EXCEEDED: 'payload-size-limit-exceeded',
  REGISTRATION_TOKEN_NOT_REGISTERED: 'registration-token-not-registered',
  SERVER_UNAVAILABLE: 'server-unavailable',
  THIRD_PARTY_AUTH_ERROR: 'third-party-auth-error',
  TOO_MANY_TOPICS: 'too-many-topics',
  TOPICS_MESSAGE_RATE_EXCEEDED: 'topics-message-rate-exceeded',
  TOPICS_SUBSCRIPTION_RATE_EXCEEDED: 'topics-subscription-rate-exceeded',
  UNKNOWN_ERROR: 'unknown-error',
} as const;
export type MessagingErrorCode = (typeof MessagingErrorCode)[keyof typeof MessagingErrorCode];

/** FCM's last answer. Of its headers only `retry-after` is kept, and of its body the first 4,096 characters. */
export interface HttpResponse {
  status: number;
  headers: Record<string, string>;
  /** Parsed, if it is JSON. */
  data?: string | object;
}

interface ErrorInfo {
  /** With no prefix, such as `app/`, it has `messaging/`. */
  code: string;
  message: string;
  httpResponse?: HttpResponse;
  cause?: unknown;
}

/** Shaped like firebase-admin's own, whose class it is not. `errorInfo` is there for callers of its versions before 14. */
export class FirebaseMessagingError extends Error {
  readonly code: string;
  readonly codePrefix: string;
  readonly errorInfo: { code: string; message: string };
  declare readonly httpResponse?: HttpResponse;
  declare readonly cause?: Error;

  constructor({ code, httpResponse, cause, ...info }: ErrorInfo, message = info.message) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code.includes('/') ? code : `messaging/${code}`;
    this.codePrefix = this.code.slice(0, this.code.indexOf('/'));
    this.errorInfo = { code: this.code, message };
    if (httpResponse) this.httpResponse = httpResponse;
  }

  /** `code` may have its prefix or not. */
  hasCode(code: string): boolean {
    return this.code === code || this.code === `${this.codePrefix}/${code}`;
  }

  toJSON(): { code: string; message: string; httpResponse?: HttpResponse; cause?: object } {
    const { errorInfo, httpResponse, cause } = this;
    return {
      ...errorInfo,
      ...(httpResponse && { httpResponse }),
      ...(cause && { cause: { name: cause.name, message: cause.message, stack: cause.stack } }),
    };
  }
}

brandError(FirebaseMessagingError, 'FirebaseMessagingError');
