import { PushpaceError } from '../contract/errors.js';

/** The store format that this release reads and writes. */
export const currentFormat = 3;

/** Called on opening and at every renewal, since a newer release may migrate the store while this one is suspended. */
export function checkFormat(label: string, format: number): void {
  if (format <= currentFormat) return;
  throw new PushpaceError(
    'store-failed',
    `The store ${label} has format ${format}, and this release reads up to ${currentFormat}: upgrade pushpace`,
  );
}
