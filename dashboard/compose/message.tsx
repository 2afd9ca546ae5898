import { useRef } from 'preact/hooks';
import { plain } from '../../src/report/format.js';
import { RequestFailed } from '../api.js';
import { Button, Choice, Field, useControl, useFault } from '../ui/forms.js';
import { Card, Notice } from '../ui/parts.js';
import type { Editing } from './composition.js';
import { otherPartsOf, parsedMessage, type SimpleText, simplePartAt, simpleTextOf, withSimpleText } from './simple.js';

const editors = { simple: 'Simple', json: 'JSON', rows: 'In the audience' };
const example = JSON.stringify({ notification: { title: 'Hello', body: '…' }, data: { screen: 'offers' } }, null, 2);
const maxColumnsOffered = 24;

type TextControl = HTMLInputElement | HTMLTextAreaElement;

/** Single quotes, since the text may be inside JSON. */
const placeFor = (column: string) =>
  /^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(column) ? `{{ ${column} }}` : `{{ ['${column.replace(/['\\]/g, '\\$&')}'] }}`;

export function MessageCard({ composition: { editor, json }, change, columns }: Editing & { columns: string[] }) {
  const editing = useRef<HTMLDivElement>(null);
  const lastFocused = useRef<TextControl | undefined>(undefined);
  const message = parsedMessage(json);
  const setJson = (edited: string) => change({ json: edited });

  /** At the caret of the field that was last in use. */
  function insert(text: string) {
    const field = lastFocused.current?.isConnected ? lastFocused.current : editing.current?.querySelector('textarea');
    if (!field) return;
    field.setRangeText(text, field.selectionStart ?? 0, field.selectionEnd ?? 0, 'end');
    field.dispatchEvent(new Event('input', { bubbles: true }));
    field.focus();
  }

  return (
    <Card
      title="2. Message"
      aside={
        <Choice label="Message as" value={editor} options={editors} onPick={(picked) => change({ editor: picked })} />
      }
    >
      <div
        class="stack"
        ref={editing}
        onFocusIn={(event) => {
          lastFocused.current = event.target as TextControl;
        }}
      >
        {editor === 'simple' &&
          (message ? (
            <SimpleFields message={message} onEdit={setJson} />
          ) : (
            <Notice tone="warn">
              The message is not a valid JSON object, so it cannot be shown here. Mend it under JSON.
            </Notice>
          ))}
        {editor === 'json' && (
          <Field
            label="Message JSON"
            name="message"
            rows={12}
            code
            value={json}
            onEdit={setJson}
            placeholder={example}
            hint="FCM's own JSON, or the Admin SDK's shape. Translations go in “locales”."
          />
        )}
        {editor === 'rows' && <p>Each record of the audience's JSON is a whole message, with its own target.</p>}
      </div>
      {editor !== 'rows' &&
        (columns.length > 0 ? (
          <div class="row chips">
            <span class="hint">Insert a row's value:</span>
            {columns.slice(0, maxColumnsOffered).map((column) => (
              <Button key={column} aria-label={`Insert ${plain(column)}`} onClick={() => insert(placeFor(column))}>
                {plain(column)}
              </Button>
            ))}
          </div>
        ) : (
          <p class="hint">{"Write {{ name }} for a row's value in the column “name”."}</p>
        ))}
    </Card>
  );
}

function MessageFault() {
  const { control, notes } = useControl('message');
  return notes ? (
    <div id={control.id} tabIndex={-1}>
      {notes}
    </div>
  ) : null;
}

function SimpleFields({ message, onEdit }: { message: Record<string, unknown>; onEdit(json: string): void }) {
  const text = simpleTextOf(message);
  const others = otherPartsOf(message);
  const fault = useFault();
  // An error in the message shows at the part that it is about, or else under them all.
  const faulty = fault instanceof RequestFailed ? simplePartAt(fault.about.path) : undefined;
  const part = (key: keyof SimpleText) => ({
    name: key === faulty ? 'message' : key,
    value: text[key],
    onEdit: (value: string) => onEdit(withSimpleText(message, { ...text, [key]: value })),
  });
  return (
    <>
      <Field {...part('title')} label="Title" />
      <Field {...part('body')} label="Body" rows={3} />
      <Field {...part('image')} label="Image address" placeholder="Optional, such as https://…" />
      {!faulty && <MessageFault />}
      {others.length > 0 && (
        <Notice tone="info">Also sent, and shown only under JSON: {plain(others.join(', '))}.</Notice>
      )}
    </>
  );
}
