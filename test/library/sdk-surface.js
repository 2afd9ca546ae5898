// What is compared between pushpace/admin and firebase-admin. The newest SDK does not install on Node 20, so
// scripts/record-admin-sdk.js records its side in newest-sdk.json.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { connect } from 'node:net';

export const answers =
  `invalid-token invalid-token-bare invalid-token-old bad-device-token invalid-payload invalid-argument
  too-large access-token-expired unauthenticated third-party-auth third-party-auth-misleading sender-id-mismatch
  permission-denied api-disabled unregistered unregistered-apns project-quota device-rate topic-rate overloaded bare-429
  internal unspecified html-502 unavailable deadline-exceeded empty-body cut-off-json`.split(/\s+/);

/** Neither retries after so long a wait. */
export const refusing = (answer) => ({ faults: [{ answer, retryAfter: 120 }] });

/** The SDK has no endpoint option, so its agent ignores the host that it is given. */
export const agentTo = ({ port }) => Object.assign(new Agent(), { createConnection: () => connect(port, '127.0.0.1') });

/** The names, of types too, that a TypeScript file exports. */
export function exportedNames(file) {
  const source = readFileSync(file, 'utf8').replace(/\/\*.*?\*\//gs, '');
  const found = source.matchAll(/^export (?:(?:type )?\{([^}]*)\}|(?:declare )?(?:function|interface|type) (\w+))/gm);
  return [...found].flatMap(([, list, name]) => name ?? list.match(/\w+/g));
}

/** What a caller can test of an error, apart from its wording. */
export function shapeOf(error) {
  const { code, httpResponse } = error;
  return {
    code,
    hasCode: [code, code.split('/')[1], 'another'].map((asked) => error.hasCode(asked)),
    status: httpResponse?.status ?? null,
    retryAfter: httpResponse?.headers['retry-after'] ?? null,
    body: httpResponse?.data?.error?.status ?? typeof httpResponse?.data,
    statusInJson: error.toJSON().httpResponse?.status ?? null,
  };
}

/** The codes, and an error as a caller's own test would make one. */
export function surfaceOf({ MessagingErrorCode, FirebaseMessagingError }) {
  const httpResponse = { status: 500, headers: {}, data: 'text' };
  const made = new FirebaseMessagingError(
    { code: 'internal-error', message: 'a', httpResponse, cause: new Error() },
    'b',
  );
  return {
    codes: MessagingErrorCode,
    made: { ...shapeOf(made), message: made.message, json: Object.keys(made.toJSON()) },
  };
}
