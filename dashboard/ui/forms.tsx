import { type ComponentChildren, createContext } from 'preact';
import { useContext, useId, useLayoutEffect, useState } from 'preact/hooks';
import { parseExactly } from '../../src/text/json-text.js';
import { FieldError } from '../api.js';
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

/** The message that the field `message` holds as JSON. */
export function messageFrom(json: string): unknown {
  try {
    return parseExactly(json);
  } catch (error) {
    throw new FieldError(`The message is not valid JSON: ${(error as SyntaxError).message}`, 'message');
  }
}

const FaultContext = createContext<FieldError | undefined>(undefined);

/** The error that the form is showing at one of its fields. */
export const useFault = () => useContext(FaultContext);

/** A half-typed date has no value, so the browser does not report it as an edit. */
function reportHalfTyped({ target }: Event): void {
  if (target instanceof HTMLInputElement && target.validity.badInput)
    target.dispatchEvent(new Event('input', { bubbles: true }));
}

/** A field in a collapsed section can be neither seen nor focused. */
function openSectionOf(field: Element): void {
  const section = field.closest('details');
  if (section) section.open = true;
}

interface FormProps {
  id?: string;
  class?: string;
  /** What submitting it runs. An error about one of its fields is shown at that field, until the next edit. */
  action?: Pick<Action, 'cause'>;
  onSubmit(data: FormData, form: HTMLFormElement): void;
  onInput?(): void;
  children: ComponentChildren;
}

/** Its fields hold their own values unless they are given one, so a refresh never overwrites what is being typed. */
export function Form({ onSubmit, onInput, action, class: className = 'stack', children, id }: FormProps) {
  const [mended, setMended] = useState<unknown>();
  const cause = action?.cause;
  return (
    <form
      id={id}
      class={className}
      onInvalidCapture={(event) => openSectionOf(event.target as Element)}
      onKeyUp={reportHalfTyped}
      onFocusOut={reportHalfTyped}
      onInput={() => {
        setMended(cause);
        onInput?.();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget), event.currentTarget);
      }}
    >
      <FaultContext.Provider value={cause instanceof FieldError && cause !== mended ? cause : undefined}>
        {children}
      </FaultContext.Provider>
    </form>
  );
}

/** The attributes of a field's control, and the notes to put under it: its hint, and any error, which also takes the reader there. */
export function useControl(name: string, hint?: string) {
  const id = useId();
  const given = useFault();
  const fault = given?.field === name ? given : undefined;
  useLayoutEffect(() => {
    const control = fault && document.getElementById(id);
    if (!control) return;
    openSectionOf(control);
    control.focus({ preventScroll: true });
    control.scrollIntoView({ block: 'center' });
  }, [fault]);
  const notes = (hint || fault) && (
    <div id={`${id}-notes`}>
      {fault && <p class="fault">{fault.message}</p>}
      {hint && <p class="hint">{hint}</p>}
    </div>
  );
  const control = { id, name, 'aria-describedby': notes ? `${id}-notes` : undefined, 'aria-invalid': fault && true };
  return { control, notes };
}

export interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  type?: 'text' | 'password' | 'number' | 'date' | 'time' | 'datetime-local';
  /** Makes it a list to pick from, of values and their labels. */
  options?: Record<string, string> | [value: string, label: string][];
  /** Offered while typing. Any other text will do too. */
  suggestions?: string[];
  /** Makes it a text area. */
  rows?: number;
  code?: boolean;
  required?: boolean;
  autofocus?: boolean;
  autocomplete?: string;
  placeholder?: string;
  /** What it holds until it is edited. */
  defaultValue?: string;
  /** What it holds, if the caller keeps that. */
  value?: string;
  max?: number;
  onEdit?(value: string): void;
}

export function Field(props: FieldProps) {
  const { label, name, hint, options, suggestions, rows, code, type = 'text', defaultValue, onEdit, ...rest } = props;
  const { control, notes } = useControl(name, hint);
  const shared = {
    ...control,
    class: code ? 'code' : undefined,
    autocomplete: 'off',
    onInput: (event: { currentTarget: { value: string } }) => onEdit?.(event.currentTarget.value),
    ...rest,
  };
  const bounds = type === 'number' ? { min: 0, step: 'any' } : {};
  const list = suggestions && `${control.id}-list`;
  return (
    <div class="field">
      <label for={control.id}>{label}</label>
      {options ? (
        <select {...shared}>
          {(Array.isArray(options) ? options : Object.entries(options)).map(([value, text]) => (
            <option key={value} value={value} selected={value === defaultValue || undefined}>
              {text}
            </option>
          ))}
        </select>
      ) : rows ? (
        <textarea {...shared} defaultValue={defaultValue} rows={rows} spellcheck={!code} />
      ) : (
        <input {...shared} defaultValue={defaultValue} {...bounds} list={list} type={type as 'text'} />
      )}
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((text) => (
            <option key={text} value={text} />
          ))}
        </datalist>
      )}
      {notes}
    </div>
  );
}

interface CheckProps {
  name: string;
  label: string;
  hint: string;
  checked?: boolean;
  onEdit?(checked: boolean): void;
}

export function Check({ label, name, hint, checked, onEdit }: CheckProps) {
  const { control, notes } = useControl(name);
  return (
    <div>
      <label class="check">
        <input
          {...control}
          type="checkbox"
          checked={checked}
          onInput={(event) => onEdit?.(event.currentTarget.checked)}
        />
        <span>
          {label} <span class="hint">{hint}</span>
        </span>
      </label>
      {notes}
    </div>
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
  /** The id of the form that it submits, if it is outside that. */
  form?: string;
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
      // The second half of a double click would act again, or land on what the first had turned the button into.
      onClick={(event) => (busy || event.detail > 1 ? event.preventDefault() : onClick?.())}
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
