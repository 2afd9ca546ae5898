import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { plain } from '../../src/report/format.js';
import { useProject } from '../api.js';
import { Button, type ButtonProps } from './forms.js';

export interface Question extends Pick<ButtonProps, 'tone' | 'children'> {
  question: string;
  /** The words on the button that goes ahead. */
  yes: string;
  onConfirm(): void;
}

interface ConfirmProps extends Question, Pick<ButtonProps, 'busy' | 'aria-label'> {
  label: string;
}

/**
 * A button that asks first. Its children say what will happen. The question and its action are kept as they were at the
 * click, so a refresh behind the dialog cannot change what the reader agrees to.
 */
export function Confirm(props: ConfirmProps) {
  const [asked, ask] = useState<Question>();
  return (
    <>
      <Button tone={props.tone} busy={props.busy} aria-label={props['aria-label']} onClick={() => ask(props)}>
        {props.label}
      </Button>
      {asked && <Dialog {...asked} onClose={() => ask(undefined)} />}
    </>
  );
}

/** It opens when it is mounted, and always names the project. */
function Dialog({ question, yes, tone, onConfirm, onClose, children }: Question & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} aria-describedby={`${id}-what`} onClose={onClose}>
      <div class="stack">
        <div>
          <p class="hint">Project {plain(useProject())}</p>
          <h2 id={id}>{question}</h2>
        </div>
        <p id={`${id}-what`}>{children}</p>
        <div class="row end">
          <Button onClick={() => dialog.current?.close()}>Change nothing</Button>
          <Button
            tone={tone === 'danger' ? tone : 'primary'}
            onClick={() => {
              dialog.current?.close();
              onConfirm();
            }}
          >
            {yes}
          </Button>
        </div>
      </div>
    </dialog>
  );
}
