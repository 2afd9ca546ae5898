import { messageOf, PushpaceError } from '../../contract/errors.js';

/** A transaction's `commit` was sent and got no answer, so its writes may have landed. */
export class CommitInDoubt extends PushpaceError {}

/** The database's own error is its `cause`. */
export function storeFailure(label: string, error: unknown): PushpaceError {
  if (error instanceof PushpaceError) return error;
  return new PushpaceError('store-failed', `The store ${label} failed: ${messageOf(error)}`, { cause: error });
}
