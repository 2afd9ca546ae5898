import { plain } from './format.js';
import { type Block, cellsOf, type Page } from './page.js';
import { terminalChart } from './terminal.js';

/** GitHub-flavoured Markdown. Charts are drawn in text, so the file stands alone and survives being pasted. */
export function renderMarkdown({ title, subtitle, blocks }: Page): string {
  const parts = [`# ${escaped(title)}`, ...(subtitle ? [paragraph(subtitle)] : []), ...blocks.map(blockMarkdown)];
  return `${parts.join('\n\n')}\n`;
}

function blockMarkdown(block: Block): string {
  switch (block.kind) {
    case 'heading':
      return `## ${escaped(block.text)}`;
    case 'paragraph':
      return paragraph(block.text);
    case 'code':
      return fenced(block.text.split(/\r?\n/).map(plain).join('\n'));
    case 'list':
      return block.items.map((item, index) => `${block.ordered ? `${index + 1}.` : '-'} ${paragraph(item)}`).join('\n');
    case 'figures':
      return block.items.map((item) => `- **${escaped(item.label)}:** ${escaped(item.value)}`).join('\n');
    case 'table': {
      const { head, body, alignRight } = cellsOf(block, escaped);
      const rule = alignRight.map((right) => (right ? '---:' : '---'));
      return [head, rule, ...body].map((row) => `| ${row.join(' | ')} |`).join('\n');
    }
    case 'chart':
      return fenced(terminalChart(block.chart));
  }
}

function escaped(text: string): string {
  return plain(text)
    .trim()
    .replace(/[\\`*_[\]<>|~&#$]/g, '\\$&');
}

/** At the start of a line, a dash or a number would also begin a list. */
function paragraph(text: string): string {
  return escaped(text)
    .replace(/^[-+]/, '\\$&')
    .replace(/^(\d+)([.)])(?= |$)/, '$1\\$2');
}

function fenced(text: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `${fence}text\n${text}\n${fence}`;
}
