import { useState } from 'preact/hooks';
import type { CampaignPlan } from '../../src/contract/drafts.js';
import type { MessageReceipt } from '../../src/contract/messages-api.js';
import type { WireMessage } from '../../src/message/types.js';
import { plain } from '../../src/report/format.js';
import { type Api, useApi } from '../api.js';
import { withUploads } from '../audiences/uploads.js';
import { useAction } from '../hooks.js';
import { useKept } from '../kept.js';
import { Button, Choice, Feedback, Field, Form } from '../ui/forms.js';
import { Notification, type Platform, platforms } from '../ui/notification.js';
import { Card } from '../ui/parts.js';
import { inPageWords, placeInWords } from '../ui/words.js';
import { type Composition, hasAudience, messageOf, requestOf } from './composition.js';
import { parsedMessage } from './simple.js';

type Sample = Pick<CampaignPlan, 'sample' | 'sampleRow' | 'warnings'>;

/** The message as the audience's first row would get it. With no audience yet, it is the message with no values. */
function readSample(api: Api, composition: Composition, token: string): Promise<Sample> {
  // A dry run is compared with no earlier campaign, so its rows are not stored.
  return withUploads(api, async (upload) =>
    hasAudience(composition)
      ? api.call.plan({ ...(await requestOf(composition, upload)), dryRun: true })
      : api.call.plan({ message: messageOf(composition), to: { rows: [{ token }] }, dryRun: true }).then(noRow),
  );
}

function noRow({ sample, missing }: CampaignPlan): Sample {
  const needs = Object.keys(missing).map((name) => `The message needs a row's “${name}”. Choose the audience first.`);
  return { sample, warnings: needs.length > 0 ? needs : ['That is not an FCM token.'] };
}

function troubleWith({ outcome, reason, detail }: MessageReceipt): string {
  if (outcome === 'pending') return 'The test is still waiting, and will go when it can. The overview says why.';
  const why = [reason, detail].filter(Boolean).join(': ');
  return plain(`The test ended as ${outcome}${why && ` (${why})`}.`);
}

/** The message as a phone would show it, and a way to see it on a real one. `plan` is that of this composition. */
export function PhoneCard({ composition, plan }: { composition: Composition; plan: CampaignPlan | undefined }) {
  const api = useApi();
  const action = useAction();
  const [platform, setPlatform] = useState<Platform>('android');
  const [{ token }, keep] = useKept('test-device', { token: '' });
  const [tested, setTested] = useState<{ of: Composition; read: Sample }>();
  const { sample, sampleRow } = plan ?? (tested?.of === composition ? tested.read : {});
  const written = composition.editor === 'rows' ? undefined : parsedMessage(composition.json);

  async function sendTest() {
    const read = plan ?? (await readSample(api, composition, token.trim()));
    setTested({ of: composition, read });
    if (!read.sample) throw new Error(inPageWords(plain(read.warnings[0] ?? 'No row of the audience can be sent to.')));
    const message: WireMessage = { ...read.sample, token: token.trim() };
    const receipt = await api.call.sendMessage({ message, priority: 'urgent', wait: true });
    if (receipt.outcome !== 'accepted') throw new Error(troubleWith(receipt));
    return `FCM accepted the test${read.sampleRow ? `, with the values of ${placeInWords(read.sampleRow.at)}` : ''}.`;
  }

  return (
    <Card title="On a phone" aside={<Choice label="Phone" value={platform} options={platforms} onPick={setPlatform} />}>
      <div class={`phone ${platform}`}>
        <span class="clock" aria-hidden="true" />
        <Notification message={sample ?? written} platform={platform} isTemplate={!sample} />
      </div>
      <p class="hint">
        {sampleRow
          ? `With the values of ${placeInWords(sampleRow.at)}${sampleRow.locale ? `, in ${plain(sampleRow.locale)}` : ''}.`
          : "A plan or a test fills in a real row's values."}
      </p>
      <Form onSubmit={() => action.run(sendTest)}>
        <div class="row">
          <Field
            label="Token of a test device"
            name="token"
            code
            required
            value={token}
            onEdit={(typed) => keep({ token: typed })}
          />
          <Button type="submit" busy={action.busy}>
            Send a test
          </Button>
        </div>
        <Feedback of={action} />
      </Form>
    </Card>
  );
}
