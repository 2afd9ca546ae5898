import { expect, test } from 'vitest';
import { makePlan } from '../../src/policy/rollout/plan.js';
import { renderHtml, renderMarkdown, rolloutPage } from '../../src/report/index.js';

test('the shared plan has the table, a chart, the advice and the rollback rule', () => {
  const page = rolloutPage(makePlan({ targetRps: 500_000 }));
  expect(renderMarkdown(page)).toContain('| 3 | 25% | 50,000/s | 125,000/s | 3h | 7d |');
  expect(renderHtml(page)).toContain('<svg');
  for (const document of [renderMarkdown(page), renderHtml(page)]) {
    for (const part of ['Planned traffic', 'Contact Firebase Support', '500 ms', 'If the breach lasts 1h']) {
      expect(document).toContain(part);
    }
  }
});

test('names the new route without its secrets', () => {
  const route = { proxy: 'http://ops:hunter2@proxy.example:3128', credentials: '/keys/eu.json' };
  const markdown = renderMarkdown(rolloutPage(makePlan({ targetRps: 100, use: 'move', route })));
  expect(markdown).toContain('Proxy: http://proxy.example:3128');
  expect(markdown).not.toMatch(/hunter2|eu\.json/);
});
