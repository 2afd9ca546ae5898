/**
 * Frees a chunk that has been used. An upload makes so little other garbage that 64 MB of them would wait for a
 * collection. A chunk that shares its buffer is left alone, and so is every chunk on Node 20, which has no `transfer`.
 */
export function free({ buffer, length }: Uint8Array): void {
  if (length === buffer.byteLength) (buffer as ArrayBuffer).transfer?.(0);
}

/** Frees each item that is a chunk of bytes, when the next is asked for. */
export async function* freeing<Item>(items: AsyncIterable<Item>): AsyncGenerator<Item> {
  for await (const item of items) {
    yield item;
    if (item instanceof Uint8Array) free(item);
  }
}
