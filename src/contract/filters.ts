// How a filter on rows is spelt: a column, an operator and values, as in `plan=pro,team`.
import { invalid } from './errors.js';

export type FilterOperator = '=' | '!=' | '<' | '<=' | '>' | '>=';

export interface FilterParts {
  column: string;
  operator: FilterOperator;
  /** `=` and `!=` take any number of values, and the others one. An empty value stands for a missing one. */
  values: string[];
}

export interface FilterValue {
  text: string;
  isQuoted: boolean;
}

/** A double quote inside double quotes is written twice. Curly quotes count, since chat and documents put them in. */
const quoted = `"(?:[^"]|"")*"|'[^']*'|[‘“][^’”]*[’”]`;
const wholeFilter = new RegExp(`^\\s*(?:(${quoted})\\s*|([^=!<>]+))(!=|<=|>=|==?|<|>)(?![=<>])(.*)$`, 's');
const oneValue = new RegExp(`\\s*(?:(${quoted})\\s*|([^,]*)),`, 'gy');
const secondTest = /(&&|\|\||\s(and|or)\s)[^=<>]*[=<>]/i;

function unquote(inQuotes: string | undefined, bare = ''): FilterValue {
  if (inQuotes === undefined) return { text: bare.trim(), isQuoted: false };
  const text = inQuotes.slice(1, -1);
  return { text: inQuotes.startsWith('"') ? text.replaceAll('""', '"') : text, isQuoted: true };
}

export function readFilter(filter: string): { column: string; operator: FilterOperator; values: FilterValue[] } {
  const [, quotedName, bareName, sign = '', operand = ''] = wholeFilter.exec(filter) ?? [];
  const column = unquote(quotedName, bareName).text;
  const operator = (sign === '==' ? '=' : sign) as FilterOperator;
  const values = Array.from(`${operand},`.matchAll(oneValue), ([, inQuotes, bare]) => unquote(inQuotes, bare));
  const bare = values.filter(({ isQuoted }) => !isQuoted).map(({ text }) => text);
  const lacksBound = /[<>]/.test(operator) && (values.length !== 1 || !values[0]?.text);
  if (!column || lacksBound || secondTest.test(bare.join()) || bare.some((text) => text.startsWith('"'))) {
    throw invalid(
      `Cannot read the filter ${JSON.stringify(filter.slice(0, 80))}. Write one test in each \`where\`, as in plan=pro, plan!=free,trial, age>=18 or "Home city"="Washington, DC".`,
      { option: 'where' },
    );
  }
  return { column, operator, values };
}

const quoteIfNeeded = (text: string) => (/[,"=!<>]|^['‘“\s]|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

/** The filter that means exactly these parts, whatever punctuation is in them. */
export function writeFilter({ column, operator, values }: FilterParts): string {
  return quoteIfNeeded(column) + operator + values.map(quoteIfNeeded).join(',');
}
