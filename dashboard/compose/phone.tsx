import { useState } from 'preact/hooks';
import type { CampaignPlan } from '../../src/contract/drafts.js';
import type { MessageReceipt } from '../../src/contract/rest/messages.js';
import { plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { never, useAction, usePoll } from '../hooks.js';
import { useKept } from '../kept.js';
import { IfAllowed } from '../session.js';
import { Button, Choice, Feedback, Field, Form } from '../ui/forms.js';
import { isObject, partOf } from '../ui/message-parts.js';
import { Notification, type Platform, platforms } from '../ui/notification.js';
import { Card } from '../ui/parts.js';
import { placeInWords } from '../ui/words.js';
import type { Composition } from './composition.js';
import { inLocale, readSample, type Sample, sampleOf } from './sample.js';
import { parsedMessage } from './simple.js';

function localesOf(message: unknown): string[] {
  const locales = partOf(message, 'locales') ?? partOf(message, 'message', 'locales');
  return isObject(locales) ? Object.keys(locales) : [];
}

const originOf = ({ row }: Sample) => (row ? `the values of ${placeInWords(row.at)}` : "no row's values");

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
  const [tested, setTested] = useState<{ of: Composition; sample: Sample }>();
  const [picked, pick] = useState('');
  const written = composition.editor === 'rows' ? undefined : parsedMessage(composition.json);
  const locales = localesOf(written);

  const first = (plan && sampleOf(plan)) ?? (tested?.of === composition ? tested.sample : undefined);
  const locale = locales.includes(picked) ? picked : '';
  const localised = async (sample: Sample) => (locale ? inLocale(api.call, written, sample, locale) : sample);
  const polled = usePoll(async () => first && localised(first), never, [first?.message, locale]);
  const shown = first && locale ? polled.data : first;

  async function sendTest() {
    const sample = first ?? (await readSample(api, composition));
    setTested({ of: composition, sample });
    const { message } = await localised(sample);
    if (sample.row && message.apns?.live_activity_token)
      throw new Error("A test would update that row's own Live Activity, so none was sent.");
    const receipt = await api.call.sendMessage({
      message: { ...message, token: token.trim() },
      priority: 'urgent',
      wait: true,
    });
    if (receipt.outcome !== 'accepted') throw new Error(troubleWith(receipt));
    return `FCM accepted the test, with ${originOf(sample)}.`;
  }

  return (
    <Card title="On a phone" aside={<Choice label="Phone" value={platform} options={platforms} onPick={setPlatform} />}>
      <div class={`phone ${platform}`}>
        <span class="clock" aria-hidden="true" />
        <Notification message={shown?.message ?? written} platform={platform} isTemplate={!shown} />
      </div>
      <p class="hint">
        {polled.error ?? (shown ? `With ${originOf(shown)}.` : "A plan or a test fills in a real row's values.")}
      </p>
      <Form onSubmit={() => action.run(sendTest)}>
        {(first || locale) && locales.length > 0 && (
          <Field
            label="Show and test in"
            name="locale"
            value={locale}
            onEdit={pick}
            options={[['', "The row's own locale"], ...locales.map((name): [string, string] => [name, plain(name)])]}
          />
        )}
        <IfAllowed to="sendMessage">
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
        </IfAllowed>
        <Feedback of={action} />
      </Form>
    </Card>
  );
}
