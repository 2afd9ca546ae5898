import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { plain } from '../../src/report/format.js';
import { useProject } from '../api.js';
import { Button, type ButtonProps } from './forms.js';

export interface Question extends Pick<ButtonProps, 'tone' | 'children'> {
  question: string;
  /** The words on the button that goes ahead. */
  yes: string;
  onConfirm(): void;
  /** Another way to go ahead. */
  or?: Pick<Question, 'yes' | 'onConfirm'>;
}

interface ConfirmProps extends Question, Pick<ButtonProps, 'busy' | 'aria-label'> {
  label: string;
  /** Asks the service what would happen now. If it cannot say, the question stands as it is, so as never to be in the way. */
  preview?(): Promise<Partial<Question>>;
}

/**
 * A button that asks first. Its children say what will happen. The question and its action are kept as they were at the
 * click, so a refresh behind the dialog cannot change what the reader agrees to.
 */
export function Confirm(props: ConfirmProps) {
  const [asked, ask] = useState<Question>();
  const open = async () => ask({ ...props, ...(await props.preview?.().catch(() => undefined)) });
  return (
    <>
      <Button tone={props.tone} busy={props.busy} aria-label={props['aria-label']} onClick={open}>
        {props.label}
      </Button>
      {asked && <Dialog {...asked} onClose={() => ask(undefined)} />}
    </>
  );
}

/** It opens when it is mounted, and always names the project. */
function Dialog({ question, yes, tone, onConfirm, or, onClose, children }: Question & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const answer = (act: () => void) => () => {
    dialog.current?.close();
    act();
  };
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
          {or && <Button onClick={answer(or.onConfirm)}>{or.yes}</Button>}
          <Button tone={tone === 'danger' ? tone : 'primary'} onClick={answer(onConfirm)}>
            {yes}
          </Button>
        </div>
      </div>
    </dialog>
  );
}
