import { formatCount, plain } from '../../src/report/format.js';
import { Button, useControl } from '../ui/forms.js';
import { Badge } from '../ui/parts.js';
import { formatBytes } from '../ui/words.js';
import { type ChosenFile, withAdded } from './uploads.js';

declare global {
  interface Window {
    showOpenFilePicker?(options: { multiple: boolean }): Promise<FileSystemFileHandle[]>;
  }
}

const fromFile = (file: File): ChosenFile => ({ name: file.name, bytes: file.size, open: async () => file });

async function fromHandle(handle: FileSystemFileHandle): Promise<ChosenFile> {
  return { ...fromFile(await handle.getFile()), open: () => handle.getFile(), handle };
}

const sizeOf = ({ bytes }: ChosenFile) =>
  bytes < 1e6 ? `${formatCount(Math.ceil(bytes / 1000))} kB` : formatBytes(bytes);

interface FileFieldProps {
  label: string;
  name: string;
  hint?: string;
  files: ChosenFile[];
  onEdit(files: ChosenFile[]): void;
}

/** Files to choose or drop. */
export function FileField({ label, name, hint, files, onEdit }: FileFieldProps) {
  const { control, notes } = useControl(name, hint);
  const add = async (added: ChosenFile[]) => onEdit(await withAdded(files, added));

  /** Unlike an input's file, a handle can be read again after the file has changed. */
  async function pickHandles(event: MouseEvent & { currentTarget: HTMLInputElement }) {
    const input = event.currentTarget;
    if (!window.showOpenFilePicker) return;
    event.preventDefault();
    try {
      await add(await Promise.all((await window.showOpenFilePicker({ multiple: true })).map(fromHandle)));
    } catch (error) {
      // A company's policy can forbid handles.
      if ((error as DOMException).name !== 'AbortError') input.showPicker();
    }
  }

  function takeFiles({ currentTarget: input }: { currentTarget: HTMLInputElement }) {
    void add(Array.from(input.files ?? [], fromFile));
    // Otherwise choosing the same file again would be no change.
    input.value = '';
  }

  return (
    <div class="field">
      <label for={control.id}>{label}</label>
      <div class="drop">
        <input {...control} type="file" multiple onClick={pickHandles} onInput={takeFiles} />
        <span aria-hidden="true">
          <b>{files.some(({ wasSent }) => !wasSent) ? 'Add files' : 'Choose files'}</b> or drop them here
        </span>
      </div>
      {files.length > 0 && (
        <ul class="files">
          {files.map((file, at) => (
            <li key={at}>
              <span>
                {plain(file.name)}{' '}
                {file.open ? <span class="hint">{sizeOf(file)}</span> : <Badge tone="warn">Choose it again</Badge>}{' '}
                {file.wasSent && <Badge tone="muted">From the last campaign</Badge>}
              </span>
              <Button
                tone="quiet"
                aria-label={`Remove ${plain(file.name)}`}
                onClick={() => onEdit(files.filter((other) => other !== file))}
              >
                Remove
              </Button>
            </li>
          ))}
        </ul>
      )}
      {notes}
    </div>
  );
}
