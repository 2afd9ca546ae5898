// Looks for any of many names in text whose format is not known. Only ASCII letters and digits are compared, in either
// case, so quoting, escapes and encodings hide no name. It errs towards finding one.
import { breathe } from '../../../store/database.js';

/** By word, what may follow it in a name. */
interface Branch {
  endsName: boolean;
  next?: Map<string, Branch>;
}

const betweenWords = /(?:\\u[\da-f]{4}|\\[nrt]|[^a-z\d])+/;
/** No word or escape has one of these in it. */
const safeCuts = ['\n', ',', '"'];
const maxHeldChars = 2 ** 16;

const wordsOf = (text: string) => text.normalize().toLowerCase().split(betweenWords).filter(Boolean);

function treeOf(names: readonly string[]): Branch {
  const root: Branch = { endsName: false };
  for (const name of names) {
    let branch = root;
    for (const word of wordsOf(name)) {
      const next = branch.next?.get(word) ?? { endsName: false };
      branch.next = (branch.next ?? new Map()).set(word, next);
      branch = next;
    }
    branch.endsName = true;
  }
  return root;
}

async function* wholeWordsOf(pieces: AsyncIterable<string>): AsyncGenerator<string[]> {
  let held = '';
  for await (const piece of pieces) {
    held += piece;
    const cut = Math.max(held.length - maxHeldChars, ...safeCuts.map((mark) => held.lastIndexOf(mark) + 1));
    yield wordsOf(held.slice(0, cut));
    held = held.slice(cut);
    await breathe();
  }
  yield wordsOf(held);
}

export function searchFor(names: readonly string[]): (pieces: AsyncIterable<string>) => Promise<boolean> {
  const root = treeOf(names);
  return async (pieces) => {
    let begun: Branch[] = [];
    for await (const words of wholeWordsOf(pieces)) {
      for (const word of words) {
        if (begun.length === 0 && !root.next?.has(word)) continue;
        begun = [root, ...begun].flatMap(({ next }) => next?.get(word) ?? []);
        if (begun.some(({ endsName }) => endsName)) return true;
      }
    }
    // A name with nothing to compare may be anywhere.
    return root.endsName;
  };
}
