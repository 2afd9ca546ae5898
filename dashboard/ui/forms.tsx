import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';
import type { Action } from '../hooks.js';
import { Notice } from './parts.js';

export const textOf = (form: FormData, name: string) => String(form.get(name) ?? '').trim() || undefined;

export function numberOf(form: FormData, name: string): number | undefined {
  const text = textOf(form, name);
  return text === undefined ? undefined : Number(text);
}

/** A `datetime-local` field, which is in the browser's zone, as an instant. */
export function instantOf(form: FormData, name: string): string | undefined {
  const text = textOf(form, name);
  return text && new Date(text).toISOString();
}

export const linesOf = (form: FormData, name: string) =>
  textOf(form, name)
    ?.split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

export function jsonOf(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${(error as SyntaxError).message}`);
  }
}

interface FormProps {
  class?: string;
  onSubmit(data: FormData, form: HTMLFormElement): void;
  onInput?(): void;
  children: ComponentChildren;
}

/** Its fields hold their own values, so a refresh never overwrites what is being typed. */
export function Form({ onSubmit, class: className = 'stack', ...rest }: FormProps) {
  return (
    <form
      {...rest}
      class={className}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget), event.currentTarget);
      }}
    />
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  type?: 'text' | 'password' | 'number' | 'time' | 'datetime-local' | 'file';
  /** Makes it a list to pick from, of values and their labels. */
  options?: Record<string, string>;
  /** Makes it a text area. */
  rows?: number;
  code?: boolean;
  required?: boolean;
  multiple?: boolean;
  autofocus?: boolean;
  autocomplete?: string;
  placeholder?: string;
  /** What it holds until it is edited. */
  defaultValue?: string;
  max?: number;
  onPick?(value: string): void;
}

export function Field({ label, hint, options, rows, code, type = 'text', defaultValue, onPick, ...rest }: FieldProps) {
  const id = useId();
  const shared = {
    id,
    class: code ? 'code' : undefined,
    'aria-describedby': hint && `${id}-hint`,
    autocomplete: 'off',
    ...rest,
  };
  const bounds = type === 'number' ? { min: 0, step: 'any' } : {};
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options ? (
        <select {...shared} onChange={(event) => onPick?.(event.currentTarget.value)}>
          {Object.entries(options).map(([value, text]) => (
            <option key={value} value={value} selected={value === defaultValue || undefined}>
              {text}
            </option>
          ))}
        </select>
      ) : rows ? (
        <textarea {...shared} defaultValue={defaultValue} rows={rows} spellcheck={!code} />
      ) : (
        <input {...shared} defaultValue={defaultValue} {...bounds} type={type as 'text'} />
      )}
      {hint && (
        <p class="hint" id={`${id}-hint`}>
          {hint}
        </p>
      )}
    </div>
  );
}

export function Check({ label, name, hint }: { label: string; name: string; hint: string }) {
  return (
    <label class="check">
      <input type="checkbox" name={name} />
      <span>
        {label} <span class="hint">{hint}</span>
      </span>
    </label>
  );
}

/** Radio buttons, drawn as one segmented control. */
export function Choice<T extends string>(props: {
  label: string;
  value: T;
  options: Record<T, string>;
  onPick(value: NoInfer<T>): void;
}) {
  const name = useId();
  return (
    <div class="choice" role="radiogroup" aria-label={props.label}>
      {(Object.keys(props.options) as T[]).map((value) => (
        <label key={value}>
          <input type="radio" name={name} checked={value === props.value} onChange={() => props.onPick(value)} />
          {props.options[value]}
        </label>
      ))}
    </div>
  );
}

export interface ButtonProps {
  type?: 'submit' | 'button';
  tone?: 'primary' | 'danger' | 'quiet';
  busy?: boolean;
  'aria-label'?: string;
  onClick?(): void;
  children: ComponentChildren;
}

/** While busy it is not `disabled`, which would drop the keyboard's focus. */
export function Button({ type = 'button', tone, busy, onClick, ...rest }: ButtonProps) {
  return (
    <button
      {...rest}
      type={type}
      class={`button ${tone ?? ''}`}
      aria-disabled={busy}
      // The second half of a double click would land on what the first had turned the button into.
      onClick={(event) => !busy && event.detail < 2 && onClick?.()}
    />
  );
}

export function Feedback({ of }: { of: Pick<Action, 'error' | 'done'> }) {
  return (
    <>
      {of.error && <Notice tone="bad">{of.error}</Notice>}
      <div class="said" role="status">
        {of.done && <Notice tone="good">{of.done}</Notice>}
      </div>
    </>
  );
}
