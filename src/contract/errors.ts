export type ErrorCode =
  /** Bad usage or input. Nothing was taken. */
  | 'invalid-input'
  | 'not-found'
  /** The request clashes with an earlier one, such as a campaign id used again with other content. */
  | 'conflict'
  /** Sending has stopped for a cause that needs a person. What was taken is kept. */
  | 'halted'
  | 'backlog-full'
  | 'store-failed'
  | 'closed';

/** Every error that pushpace raises on purpose. What FCM says about one message is an outcome, never an error. */
export class PushpaceError extends Error {
  override readonly name = 'PushpaceError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function invalid(message: string, options?: ErrorOptions): PushpaceError {
  return new PushpaceError('invalid-input', message, options);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
}
