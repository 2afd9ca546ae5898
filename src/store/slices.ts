/** Slices of a list short enough for one statement's parameters. */
export function* slices<T>(items: readonly T[], size = 500): Generator<T[]> {
  for (let from = 0; from < items.length; from += size) yield items.slice(from, from + size);
}
