import { HttpRefusal } from '../http/refusals.js';

const reasons = {
  'unknown-key': "The bearer is not one of this pushpace server's keys",
  'expired-key': 'This key has expired. Ask for a new one',
  'bad-signature': 'The token is not signed by the issuer that this server trusts',
  'other-issuer': 'The token is from another issuer than the one in `signIn`',
  'other-audience': 'The token is for another audience than the one in `signIn`',
  'expired-token': 'The token has expired. Sign in again',
  'bad-times': 'The token has no expiry, or is not valid yet',
  'no-email': 'The token has no email address',
  'unverified-email': "The token's email address is not verified",
  'no-rule': "You are signed in, but no rule in the server's `signIn` gives you a scope",
};

export type FailureReason = keyof typeof reasons;

/** A key or a token was given, and refused. A request with neither has not tried to sign in. */
export class FailedSignIn extends HttpRefusal {
  constructor(
    readonly reason: FailureReason,
    /** Whose it is, where that is certain, and which of the server's projects it was for. */
    readonly holder: { name?: string; served?: string[] } = {},
  ) {
    super(reason === 'no-rule' ? 'forbidden' : 'unauthorized', reasons[reason]);
  }
}
