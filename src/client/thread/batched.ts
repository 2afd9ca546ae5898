/** Reads as single items, and crosses a thread a batch at a time. */
export class Batched<T> implements AsyncIterable<T> {
  constructor(readonly batches: AsyncIterable<T[]>) {}

  async *[Symbol.asyncIterator](): AsyncGenerator<T> {
    for await (const batch of this.batches) for (const item of batch) yield item;
  }
}
