// Links that fill in the form: `?like=CAMPAIGN` and `?saved=AUDIENCE`.
import { useEffect, useState } from 'preact/hooks';
import type { Api } from '../../src/contract/api.js';
import { targetKinds } from '../../src/contract/states.js';
import { setParams } from '../address.js';
import { useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { partOf, unwrapped } from '../ui/message-parts.js';
import { blank, type Composition, type Editing } from './composition.js';
import { otherPartsOf, parsedMessage } from './simple.js';

/** A campaign's message and the options that say what kind it is. Its name and its times are its own. */
async function copyOf(call: Api, id: string): Promise<Composition> {
  const [{ message }, { priority, category }] = await Promise.all([call.campaignMessage(id), call.status(id)]);
  const json = message === null ? '' : JSON.stringify(message, null, 2);
  const hasTarget = targetKinds.some((kind) => partOf(unwrapped(message), kind));
  return {
    ...blank,
    source: hasTarget ? 'message' : 'files',
    campaign: id,
    json,
    editor: otherPartsOf(parsedMessage(json) ?? {}).length > 0 ? 'json' : 'simple',
    options: { category, priority: priority === 'bulk' && !hasTarget ? '' : priority },
  };
}

/** Applies the address's preset once, and takes it out of the address so that a reload keeps later edits. */
export function usePreset(params: URLSearchParams, { composition, change }: Editing) {
  const api = useApi();
  const action = useAction();
  const [copied, setCopied] = useState<{ from: string; over: Composition }>();
  const like = params.get('like');
  const saved = params.get('saved');
  useEffect(() => {
    if (!like && !saved) return;
    setParams({ like: undefined, saved: undefined });
    if (saved) change({ source: 'saved', saved });
    if (like)
      action.run(async () => {
        change(await copyOf(api.call, like));
        setCopied({ from: like, over: composition });
      });
  }, [like, saved]);
  function undo() {
    if (copied) change(copied.over);
    setCopied(undefined);
  }
  return { error: action.error, copiedFrom: copied?.from, undo };
}
