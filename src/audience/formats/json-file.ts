import { invalid } from '../../contract/errors.js';
import { formatCount } from '../../text/numbers.js';
import { maxDepth, maxJsonFileChars } from '../limits.js';
import { contentOf, openFile } from './bytes.js';
import { countNewlines, quote, replacementCharacter, textOf } from './text.js';

/** Reads a message or config file, or standard input for `-`. People write these, so comments and trailing commas pass. */
export async function readJsonFile(path: string): Promise<unknown> {
  const source = openFile(path);
  let text = '';
  for await (const chunk of textOf(contentOf(source), source.name)) {
    text += chunk;
    if (text.length > maxJsonFileChars) {
      throw invalid(
        `${source.name} is over ${formatCount(maxJsonFileChars)} characters, too long for a message or config.`,
      );
    }
  }
  if (text.trim() === '') throw invalid(`${source.name} is empty.`);
  const damagedAt = text.indexOf(replacementCharacter);
  if (damagedAt >= 0) {
    const line = countNewlines(text.slice(0, damagedAt)) + 1;
    throw invalid(`${source.name}, line ${line} is not UTF-8 text. Save the file as UTF-8.`);
  }

  const { parse, printParseErrorCode, visit } = await import('#jsonc-parser');
  const fault = (line: number, column: number, problem: string) =>
    invalid(`${source.name}, line ${line + 1}, column ${column + 1}: ${problem}.`);
  const keysByLevel: Set<string>[] = [];
  const open = (_offset: number, _length: number, line: number, column: number) => {
    keysByLevel.push(new Set());
    if (keysByLevel.length > maxDepth) throw fault(line, column, `nested over ${maxDepth} levels deep`);
  };
  const close = () => {
    keysByLevel.pop();
  };
  const syntax = { allowTrailingComma: true };
  visit(
    text,
    {
      onObjectBegin: open,
      onArrayBegin: open,
      onObjectEnd: close,
      onArrayEnd: close,
      onObjectProperty(key, _offset, _length, line, column) {
        if (key === '__proto__') throw fault(line, column, 'the key "__proto__" is not allowed');
        if (keysByLevel.at(-1)?.has(key)) throw fault(line, column, `the key ${quote(key)} is given twice`);
        keysByLevel.at(-1)?.add(key);
      },
      onError(code, offset, _length, line, column) {
        const problem = /['‘’“”]/.test(text.charAt(offset))
          ? 'strings need straight double quotes'
          : printParseErrorCode(code).replace(/\B[A-Z]/g, ' $&');
        throw fault(line, column, `not valid JSON: ${problem.toLowerCase()}`);
      },
    },
    syntax,
  );
  return parse(text, [], syntax);
}
