const shown = (value: unknown) => JSON.stringify(value) ?? 'absent';
const plain = (value: unknown) => (value === null || value === '' ? undefined : value);

/**
 * Says where `actual` differs, if it does. Only the properties that `expected` has are compared, lists may be in any
 * order, and null and empty text are the same as absent. A function stands for what it returns.
 */
export function mismatch(expected: unknown, actual: unknown, path: string): string | undefined {
  if (typeof expected === 'function') return mismatch(expected(), actual, path);
  if (Array.isArray(expected) && Array.isArray(actual)) return listMismatch(expected, actual, path);
  if (expected && actual && typeof expected === 'object' && typeof actual === 'object') {
    for (const [name, value] of Object.entries(expected)) {
      const found = mismatch(value, Reflect.get(actual, name), `${path}.${name}`);
      if (found) return found;
    }
    return undefined;
  }
  return plain(expected) === plain(actual) ? undefined : `${path} is ${shown(actual)}, and not ${shown(expected)}`;
}

function listMismatch(expected: unknown[], actual: unknown[], path: string): string | undefined {
  const left = [...actual];
  const lacking = expected.filter((item) => {
    const place = left.findIndex((other) => !mismatch(item, other, path));
    if (place >= 0) left.splice(place, 1);
    return place < 0;
  });
  const [first] = lacking;
  if (first === undefined) return left.length > 0 ? `${path} also has ${shown(left[0])}` : undefined;
  // An item's first property says which it is.
  const [name] = typeof first === 'object' ? Object.keys(first as object) : [];
  const nearest = left.find(
    (other) => name && Reflect.get(other as object, name) === Reflect.get(first as object, name),
  );
  return (
    (nearest !== undefined &&
      mismatch(first, nearest, `${path}[${shown(Reflect.get(first as object, name as string))}]`)) ||
    `${path} lacks ${shown(first)}${left.length > 0 ? `, and has ${shown(left[0])}` : ''}`
  );
}
