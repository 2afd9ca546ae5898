import type { ComponentChildren } from 'preact';
import { Badge } from '../ui/parts.js';

/** A collapsed section. It says how many of its `values` are set, so that none of them is forgotten there. */
export function More({ title, values, children }: { title: string; values: unknown[]; children: ComponentChildren }) {
  const set = values.filter(Boolean).length;
  return (
    <details>
      <summary>
        {title} {set > 0 && <Badge tone="info">{set} set</Badge>}
      </summary>
      <div class="stack">{children}</div>
    </details>
  );
}
