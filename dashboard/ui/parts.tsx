import type { ComponentChildren } from 'preact';
import { useEffect, useId } from 'preact/hooks';
import { formatCount, plain } from '../../src/report/format.js';
import { useProject } from '../api.js';
import type { Polled } from '../hooks.js';
import { inPageWords } from './words.js';

export type Tone = 'good' | 'info' | 'warn' | 'bad' | 'muted';

interface Parent {
  children?: ComponentChildren;
}

interface Titled extends Parent {
  title: string;
  /** Shown opposite the title. */
  aside?: ComponentChildren;
}

export function Page({ title, aside, children }: Titled) {
  const project = useProject();
  useEffect(() => {
    document.title = plain(`${title} · ${project} · pushpace`);
  }, [title, project]);
  return (
    <>
      <div class="heading">
        <h1>{plain(title)}</h1>
        {aside}
      </div>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: Titled) {
  const id = useId();
  return (
    <section class="card stack" aria-labelledby={id}>
      <div class="heading">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export const Badge = ({ tone, children }: Parent & { tone: Tone }) => <span class={`badge ${tone}`}>{children}</span>;

export const Notice = ({ tone, children }: Parent & { tone: Tone }) => (
  <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
    {children}
  </div>
);

/** A plan's warnings, in the page's own words for the options that they name. */
export const Warnings = ({ of }: { of: readonly string[] }) => (
  <>
    {of.map((warning) => (
      <Notice key={warning} tone="warn">
        {inPageWords(plain(warning))}
      </Notice>
    ))}
  </>
);

export const Empty = ({ children }: Parent) => <p class="empty">{children}</p>;

export function Loaded<T>({ from, children }: { from: Polled<T>; children(data: T): ComponentChildren }) {
  if (from.data !== undefined)
    return (
      <>
        {from.error && (
          <div class="stale">
            <Notice tone="warn">Not up to date: {from.error}</Notice>
          </div>
        )}
        {children(from.data)}
      </>
    );
  return from.error ? <Notice tone="bad">{from.error}</Notice> : <p class="empty loading">Loading…</p>;
}

export const Figures = ({ children }: Parent) => <dl class="figures">{children}</dl>;

export function Figure({ label, value, note, tone }: { label: string; value: string; note?: string; tone?: Tone }) {
  return (
    <div class={tone}>
      <dt>{label}</dt>
      <dd class="value">{value}</dd>
      {note && <dd class="hint">{note}</dd>}
    </div>
  );
}

/** Label and value pairs. Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(of).map(
        ([label, value]) =>
          value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Bar({ label, parts, total }: { label: string; parts: [tone: string, size: number][]; total: number }) {
  return (
    <div class="bar" role="img" aria-label={label}>
      {parts.map(([tone, size]) => (
        <span key={tone} class={tone} style={{ width: `${total > 0 ? Math.min(100, (100 * size) / total) : 0}%` }} />
      ))}
    </div>
  );
}

export interface Row {
  key: string | number;
  cells: ComponentChildren[];
  current?: boolean;
}

interface TableProps {
  columns: readonly string[];
  rows: Row[];
  /** Columns from this one on are aligned to the right. */
  figuresFrom?: number;
  total?: Row['cells'];
  /** It fits a phone as it is. Otherwise each row there becomes a block of labelled values. */
  narrow?: boolean;
}

export function Table(props: TableProps) {
  const { columns, rows, figuresFrom = columns.length, total } = props;
  const classOf = (column: number) => (column >= figuresFrom ? 'number' : undefined);
  const cellsOf = (cells: Row['cells']) =>
    columns.map((name, column) => {
      const cell = cells[column];
      return (
        <td key={name} class={classOf(column)} data-label={name}>
          {typeof cell === 'number' ? formatCount(cell) : cell}
        </td>
      );
    });
  return (
    <table class={props.narrow ? 'narrow' : 'wide'}>
      <thead>
        <tr>
          {columns.map((name, column) => (
            <th key={name} scope="col" class={classOf(column)}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ key, cells, current }) => (
          <tr key={key} aria-current={current ? 'step' : undefined}>
            {cellsOf(cells)}
          </tr>
        ))}
      </tbody>
      {total && (
        <tfoot>
          <tr>{cellsOf(total)}</tr>
        </tfoot>
      )}
    </table>
  );
}

export const Advice = ({ items }: { items: readonly string[] }) => (
  <ul class="advice">
    {items.map((item) => (
      <li key={item}>{inPageWords(plain(item))}</li>
    ))}
  </ul>
);
