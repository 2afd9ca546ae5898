import { escapeMarkup } from './format.js';
import { type Block, cellsOf, type Page, type Table } from './page.js';
import { svgChart } from './svg.js';

const style = `
:root { color-scheme: light dark; --page: #fff; --panel: #f6f8fa; --ink: #1c2128; --soft: #59636e; --rule: #dde2e8 }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1319; --panel: #171d26; --ink: #e4e9ef; --soft: #9aa5b1; --rule: #2b333e }
}
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--ink); font: 16px/1.55 system-ui, -apple-system, Segoe UI, Roboto, sans-serif }
main { max-width: 872px; margin: auto; padding: 40px 18px 64px; overflow-wrap: break-word }
h1 { margin: 0 0 6px; font-size: clamp(1.45rem, 5vw, 2rem); line-height: 1.2; letter-spacing: -.02em }
h2 { margin: 38px 0 10px; font-size: 1.2rem }
.subtitle { margin: 0 0 24px; color: var(--soft) }
ul, ol { padding-left: 22px }
li { margin: 6px 0 }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(145px, 1fr)); gap: 12px; margin: 20px 0 }
dl div, pre { padding: 12px 16px; border-radius: 10px; background: var(--panel) }
dt { color: var(--soft); font-size: .82rem }
dd { margin: 0; font-size: 1.3rem; font-weight: 600 }
pre, .table { overflow-x: auto; font-size: .9rem }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 8px 12px; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top }
th { color: var(--soft); font-weight: 600; vertical-align: bottom }
.right { text-align: right }
td.right { white-space: nowrap }
figure { margin: 20px 0; padding: 16px; border: 1px solid var(--rule); border-radius: 10px; break-inside: avoid }
svg { display: block; width: 100%; height: auto; fill: var(--soft) }
svg .title { fill: var(--ink) }
.narrow { display: none }
@media (max-width: 600px) {
  main { padding-top: 24px }
  figure { padding: 12px 8px 8px 12px }
  th, td { padding: 7px 5px; font-size: .8rem }
  .wide { display: none }
  .narrow { display: block }
}`;

/** One file with no scripts, which loads nothing. */
export function renderHtml({ title, subtitle, blocks }: Page): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
${element('title', title)}
<style>${style}
</style>
</head>
<body>
<main>
${element('h1', title)}
${subtitle ? `<p class="subtitle">${escapeMarkup(subtitle)}</p>` : ''}
${blocks.map(blockHtml).join('\n')}
</main>
</body>
</html>
`;
}

function blockHtml(block: Block): string {
  switch (block.kind) {
    case 'heading':
      return element('h2', block.text);
    case 'paragraph':
      return element('p', block.text);
    case 'code':
      return `<pre>${block.text.split(/\r?\n/).map(escapeMarkup).join('\n')}</pre>`;
    case 'list': {
      const items = block.items.map((item) => element('li', item)).join('\n');
      return block.ordered ? `<ol>${items}</ol>` : `<ul>${items}</ul>`;
    }
    case 'figures':
      return `<dl>${block.items.map((item) => `<div>${element('dt', item.label)}${element('dd', item.value)}</div>`).join('')}</dl>`;
    case 'table':
      return tableHtml(block);
    case 'chart':
      // Drawn twice, because a wide chart shrunk to a phone has labels too small to read.
      return `<figure><div class="wide">${svgChart(block.chart)}</div><div class="narrow">${svgChart(block.chart, { width: 340, plotHeight: 180 })}</div></figure>`;
  }
}

function tableHtml(table: Table): string {
  const { head, body, alignRight } = cellsOf(table, escapeMarkup);
  const row = (tag: string, cells: string[]) =>
    `<tr>${cells.map((cell, column) => `<${tag}${alignRight[column] ? ' class="right"' : ''}>${cell}</${tag}>`).join('')}</tr>`;
  return `<div class="table"><table><thead>${row('th', head)}</thead><tbody>\n${body.map((cells) => row('td', cells)).join('\n')}\n</tbody></table></div>`;
}

function element(tag: string, text: string): string {
  return `<${tag}>${escapeMarkup(text)}</${tag}>`;
}
