/** pushpace's own state is not what its code guarantees. This is always a bug, and never the user's doing. */
export class BrokenInvariant extends Error {
  override readonly name = 'BrokenInvariant';
}

/** `rule` says what must hold. Pass a fixed string, so that a check which passes costs nothing. */
export function invariant(holds: unknown, rule: string): asserts holds {
  if (!holds) throw new BrokenInvariant(`Broken invariant: ${rule}`);
}
