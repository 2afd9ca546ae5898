import type { ComponentChildren } from 'preact';
import { useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { Button, Feedback, Field, Form, textOf } from './forms.js';

interface DownloadProps {
  path: string;
  /** Reads the fields given as children. */
  query(form: FormData): Record<string, string | undefined>;
  children: ComponentChildren;
}

export function DownloadForm({ path, query, children }: DownloadProps) {
  const api = useApi();
  const action = useAction();
  function download(form: FormData) {
    const given = Object.entries({ format: textOf(form, 'format'), ...query(form) }).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, value]],
    );
    return api.download(path, Object.fromEntries(given));
  }
  return (
    <Form class="row" onSubmit={(form) => action.run(() => download(form))}>
      {children}
      <Field label="Format" name="format" options={{ csv: 'CSV', ndjson: 'NDJSON' }} />
      <Button type="submit" busy={action.busy}>
        Download
      </Button>
      <Feedback of={action} />
    </Form>
  );
}
