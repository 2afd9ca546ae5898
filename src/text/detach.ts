/** A copy of a slice. V8's slices keep the whole chunk that they were cut from alive. It copies those under 13 itself. */
export function detach(slice: string): string {
  return slice.length < 13 ? slice : ` ${slice}`.slice(1);
}
