// What `JSON.parse` changes in silence: the last digits of a long number, and the first value of a repeated key.

/** A string, with the colon after it if it is a key, or a number, or a brace. */
const tokens = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[{}]/g;

const isLongInteger = (token: string) => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

/** Takes valid JSON. 64-bit ids would lose their last digits as numbers. */
export function quoteLongIntegers(json: string): string {
  return json.replace(tokens, (token) => (isLongInteger(token) ? `"${token}"` : token));
}

/**
 * The first thing that parsing this valid JSON would change, in words that show a key and never a value. `quotedAtTop`
 * passes over the long numbers of the outermost object, for a caller that reads those as text.
 */
export function lossIn(json: string, { quotedAtTop = false } = {}): string | undefined {
  const keysByLevel: Set<string>[] = [];
  let key = '';
  for (const [token, text, colon] of json.matchAll(tokens)) {
    if (token === '{') keysByLevel.push(new Set());
    else if (token === '}') keysByLevel.pop();
    else if (text && colon) {
      key = text.includes('\\') ? JSON.parse(text) : text.slice(1, -1);
      if (keysByLevel.at(-1)?.has(key)) return `the key ${shown(key)} is given twice`;
      keysByLevel.at(-1)?.add(key);
    } else if (isLongInteger(token) && !(quotedAtTop && keysByLevel.length === 1)) {
      return `a number after the key ${shown(key)} is beyond 2^53, and would lose digits; put it in quotes`;
    }
  }
  return undefined;
}

const shown = (key: string) => JSON.stringify(key.slice(0, 40));

export class JsonLoss extends SyntaxError {}

/** As `JSON.parse`, but it throws a `JsonLoss` rather than change anything. */
export function parseExactly(json: string): unknown {
  const value: unknown = JSON.parse(json);
  const loss = lossIn(json);
  if (loss) throw new JsonLoss(loss);
  return value;
}
