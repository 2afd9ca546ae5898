import type { Erasure } from '../../src/contract/erasure.js';
import { messageOf } from '../../src/contract/errors.js';
import type { Lookup } from '../../src/contract/lookup.js';
import { erasureLines } from '../../src/report/erasure.js';
import { formatDateTime, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Confirm } from '../ui/confirm.js';
import { Feedback } from '../ui/forms.js';
import { Card, Facts } from '../ui/parts.js';

const inWords = (erasure: Erasure) => plain(`${erasureLines(erasure).join('. ')}.`);

export function AlsoHeld({ who, savedRows, deadTokens }: { who: string } & Pick<Lookup, 'savedRows' | 'deadTokens'>) {
  return (
    <Card title="What else is kept">
      {savedRows.length + deadTokens.length === 0 && <p>They are in no saved audience, and have no dead token.</p>}
      {savedRows.map(({ audience, target, file, row, values }) => (
        <details key={`${audience} ${file} ${row} ${target}`}>
          <summary>
            In the saved audience {plain(audience)}, from {plain(file)}, row {row}
          </summary>
          <Facts of={{ Target: plain(target) }} />
          <pre>{JSON.stringify(values, null, 2)}</pre>
        </details>
      ))}
      {deadTokens.map(({ target, reason, atMs }) => (
        <details key={target}>
          <summary>A token that has been dead since {formatDateTime(atMs)}</summary>
          <Facts of={{ Target: plain(target), Reason: plain(reason) }} />
        </details>
      ))}
      <IfAllowed to="erase">
        <Erase who={who} />
      </IfAllowed>
    </Card>
  );
}

function Erase({ who }: { who: string }) {
  const api = useApi();
  const action = useAction();
  // Erasing never goes ahead on a guess, so without a preview the dialog offers nothing else.
  const preview = () =>
    api.call.planErasure([who]).then(
      (erasure) => ({
        children: `${inWords(erasure)} Uploads that name them are dropped too. It cannot be undone, and does not reach backups or exported files.`,
        onConfirm: () => action.run(async () => `Erased. ${inWords(await api.call.erase([who]))}`),
      }),
      (error: unknown) => ({ children: plain(messageOf(error)), yes: 'Close', tone: undefined }),
    );
  return (
    <>
      <Confirm
        label="Erase them"
        tone="danger"
        busy={action.busy}
        question={`Erase ${plain(who)} for good?`}
        yes="Erase for good"
        preview={preview}
        onConfirm={() => {}}
      >
        Nothing can be erased now.
      </Confirm>
      <Feedback of={action} />
    </>
  );
}
