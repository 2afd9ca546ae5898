// A wrong result, as opposed to a slow one.

/** Throws with all the figures unless each named one is as expected: a number, or `{ atMost }` or `{ atLeast }`. */
export function expectFigures(figures, expected) {
  const faults = Object.entries(expected).flatMap(([label, want]) => {
    const { atLeast = 0, atMost = Number.POSITIVE_INFINITY } =
      typeof want === 'number' ? { atLeast: want, atMost: want } : want;
    const value = figures[label];
    return value >= atLeast && value <= atMost ? [] : [`"${label}" is ${value}, not ${JSON.stringify(want)}`];
  });
  if (faults.length > 0) throw new Error(`${faults.join('; ')}. All figures: ${JSON.stringify(figures)}`);
  return figures;
}
