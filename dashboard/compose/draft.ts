// Previewing makes a draft on the server, and sending launches that draft. A draft launches once and any edit drops it,
// so what goes out is what was shown, and a second click cannot send it twice.
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Prepared } from '../../src/contract/drafts.js';
import type { Standing } from '../../src/contract/reruns.js';
import type { Api } from '../../src/contract/rest/api.js';
import { campaignPath, RequestFailed, useApi } from '../api.js';
import { withUploads } from '../audiences/uploads.js';
import { never, useAction, usePoll } from '../hooks.js';
import { useKept } from '../kept.js';
import { type Composition, type Editing, requestOf } from './composition.js';

const isRefusal = (error: unknown): error is RequestFailed =>
  error instanceof RequestFailed && error.status >= 400 && error.status < 500;

/** The campaign that a draft started, or null if it started none. From now on it cannot start one. */
async function settle(call: Api, draft: string): Promise<string | null> {
  try {
    await call.discard(draft);
    return null;
  } catch (error) {
    if (isRefusal(error) && error.status === 404) return error.about.campaign ?? null;
    throw error;
  }
}

export function useDraft({ composition, change }: Editing) {
  const api = useApi();
  const action = useAction();
  const [doing, say] = useState('');
  const [planned, setPlanned] = useState<{
    of: unknown;
    prepared: Prepared;
    standing: Standing[];
    whyAgain?: string;
  }>();
  /** A draft whose launch has had no clear answer. It is kept, so that even a reload finds out what became of it. */
  const [{ unsettled }, keep] = useKept<{ unsettled?: string }>('launch', {});
  const [started, setStarted] = useState<string | null>();
  const held = useRef<{ shown?: unknown; draft?: string; wantsPlan?: boolean }>({}).current;
  const isInDoubt = unsettled !== undefined && !action.busy;

  function drop() {
    // A draft that cannot be deleted now expires on the server.
    if (held.draft) api.call.discard(held.draft).catch(() => {});
    held.draft = undefined;
  }
  held.shown = composition;
  useLayoutEffect(() => {
    if (held.wantsPlan) action.run(preview);
    held.wantsPlan = false;
    return drop;
  }, [composition]);
  useLayoutEffect(
    () => () => {
      held.shown = undefined;
    },
    [],
  );

  /** The rest of the form stays for next time, but the leave to repeat a campaign is for one launch. */
  const afterLaunch = () =>
    change({
      files: composition.files.map((file) => ({ ...file, wasSent: true })),
      options: { ...composition.options, again: '' },
    });

  const learned = usePoll(
    async (call) => (isInDoubt ? { draft: unsettled, campaign: await settle(call, unsettled) } : undefined),
    isInDoubt ? 1000 : never,
    [isInDoubt, unsettled],
  ).data;
  useEffect(() => {
    if (!learned || learned.draft !== unsettled) return;
    keep({ unsettled: undefined });
    setStarted(learned.campaign);
    if (learned.campaign) afterLaunch();
  }, [learned]);

  async function preview(whyAgain?: string) {
    drop();
    setPlanned(undefined);
    setStarted(undefined);
    say('Reading the audience…');
    const prepared = await withUploads(
      api,
      async (upload) => api.call.prepare(await requestOf(composition, upload)),
      say,
    );
    held.draft = prepared.draft;
    const standing = held.shown === composition ? await api.call.standingBeside(prepared.draft) : [];
    if (held.shown === composition) return setPlanned({ of: composition, prepared, standing, whyAgain });
    drop();
    throw new Error('The form changed while the plan was being made. Preview it again.');
  }

  async function launch() {
    const { draft } = held;
    if (!draft) return;
    held.draft = undefined;
    keep({ unsettled: draft });
    say('Starting…');
    const answer = await api.call.launch(draft).then(
      ({ status }) => status.id,
      (error: unknown) => (isRefusal(error) ? error : undefined),
    );
    setPlanned(undefined);
    // If the reader has left, they hear of it on coming back.
    if (answer === undefined || held.shown === undefined) return;
    keep({ unsettled: undefined });
    if (typeof answer === 'string') return open(answer);
    if (answer.status === 404 && answer.about.campaign) return open(answer.about.campaign);
    if (answer.status !== 404 && answer.status !== 409) throw answer;
    const why = answer.status === 404 ? 'Nothing was sent, because that plan had lapsed.' : answer.message;
    await preview(why.replace(/ Plan it again$/, '')).catch((error: Error) => {
      throw Object.assign(error, { message: `Nothing was sent. ${error.message}` });
    });
  }

  function open(campaign: string) {
    afterLaunch();
    location.hash = `#/${campaignPath(campaign)}`;
  }

  const current = planned?.of === composition ? planned : undefined;
  return {
    action,
    doing,
    /** The plan of the form as it stands. */
    prepared: current?.prepared,
    /** The unfinished campaigns that give some of its recipients the same message. */
    standing: current?.standing ?? [],
    /** Why the plan was made anew, in place of a launch. */
    whyAgain: current?.whyAgain,
    isInDoubt,
    /** What a launch that was in doubt turned out to have started: a campaign, or null for nothing. */
    started,
    preview: () => isInDoubt || action.run(preview),
    /** Changes the form, and previews it as it then stands. */
    replan(changes: Partial<Composition>) {
      held.wantsPlan = true;
      change(changes);
    },
    /** The refusal of a repeat, with the earlier campaign. */
    refusal: action.cause instanceof RequestFailed && action.cause.about.campaign ? action.cause.about : undefined,
    launch: () => action.run(launch),
  };
}

export type Draft = ReturnType<typeof useDraft>;
