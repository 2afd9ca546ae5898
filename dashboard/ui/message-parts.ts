// Reading a message as a person wrote it, which may be in any shape, or not be a message at all.

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const partOf = (value: unknown, ...path: string[]): unknown =>
  path.reduce((outer, key) => (isObject(outer) ? outer[key] : undefined), value);

/** The first of these that is some text. */
export const firstText = (...values: unknown[]) =>
  values.find((value): value is string => typeof value === 'string' && value !== '');

/** FCM's JSON may have the message inside `message`. */
export const unwrapped = (message: unknown) => partOf(message, 'message') ?? message;
