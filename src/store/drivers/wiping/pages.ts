// The pages of a SQLite file's tables and indexes, as https://sqlite.org/fileformat2.html#b_tree_pages describes them.
import { readSync, writeSync } from 'node:fs';

const interiorKinds = [2, 5];
const leafKinds = [10, 13];
/** The first page has the file's own header before its own. */
const fileHeaderBytes = 100;

interface Page {
  bytes: Buffer;
  isInterior: boolean;
  header: Buffer;
  /** Where the list of its cells' places begins, and ends. */
  listFrom: number;
  listTo: number;
  /** Where its cells begin. Nothing between the list and here is in use. */
  cellsFrom: number;
}

export class Pages {
  readonly #descriptor: number;
  readonly #buffer: Buffer;
  readonly #zeros: Buffer;

  constructor(descriptor: number, pageBytes: number) {
    this.#descriptor = descriptor;
    this.#buffer = Buffer.alloc(pageBytes);
    this.#zeros = Buffer.alloc(pageBytes);
  }

  /** Every page of the trees with these roots. Nobody may be changing the file. */
  ofTrees(roots: readonly number[]): Set<number> {
    const found = new Set<number>();
    for (const root of roots) {
      let level = [root];
      // All of a tree's leaves are equally deep, so only one of them is read.
      for (; this.#readOfTree(level[0] as number).isInterior; level = level.flatMap((one) => this.#childrenOf(one))) {
        if (level.some((number) => found.has(number))) throw new Error(`the tree at page ${root} is damaged`);
        for (const number of level) found.add(number);
      }
      for (const number of level) found.add(number);
    }
    return found;
  }

  /** Whether anything is left in the unused part. Others may be writing, and so may have given the page another use. */
  hasLeftovers(number: number): boolean {
    const page = this.#read(number);
    return page !== undefined && !this.#isWiped(page);
  }

  /** Zeroes the unused part. The page must be in a tree, and nobody may be changing the file. */
  wipe(number: number): void {
    const page = this.#readOfTree(number);
    if (this.#isWiped(page)) return;
    const { listTo, cellsFrom } = page;
    for (let at = listTo; at < cellsFrom; )
      at += writeSync(this.#descriptor, this.#zeros, 0, cellsFrom - at, this.#startOf(number) + at);
  }

  #isWiped({ bytes, listTo, cellsFrom }: Page): boolean {
    return bytes.subarray(listTo, cellsFrom).equals(this.#zeros.subarray(listTo, cellsFrom));
  }

  #childrenOf(number: number): number[] {
    const { bytes, header, listFrom, listTo } = this.#readOfTree(number);
    const children = [header.readUInt32BE(8)];
    for (let at = listFrom; at < listTo; at += 2) children.push(bytes.readUInt32BE(bytes.readUInt16BE(at)));
    return children;
  }

  #readOfTree(number: number): Page {
    const page = this.#read(number);
    if (!page) throw new Error(`page ${number} is damaged`);
    return page;
  }

  /** Nothing if it cannot be a page of a tree. Its bytes last until the next is read. */
  #read(number: number): Page | undefined {
    const bytes = this.#buffer;
    if (readSync(this.#descriptor, bytes, 0, bytes.length, this.#startOf(number)) < bytes.length) return undefined;
    const headerFrom = number === 1 ? fileHeaderBytes : 0;
    const header = bytes.subarray(headerFrom);
    const isInterior = interiorKinds.includes(header.readUInt8(0));
    if (!isInterior && !leafKinds.includes(header.readUInt8(0))) return undefined;
    const listFrom = headerFrom + (isInterior ? 12 : 8);
    const listTo = listFrom + 2 * header.readUInt16BE(3);
    const cellsFrom = header.readUInt16BE(5) || 2 ** 16;
    if (listTo > cellsFrom || cellsFrom > bytes.length) return undefined;
    return { bytes, isInterior, header, listFrom, listTo, cellsFrom };
  }

  #startOf(number: number): number {
    return (number - 1) * this.#buffer.length;
  }
}
