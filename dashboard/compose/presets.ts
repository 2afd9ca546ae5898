// Links that fill in the form: `?new`, `?like=CAMPAIGN` and `?saved=AUDIENCE`.
import { useLayoutEffect, useState } from 'preact/hooks';
import type { Api } from '../../src/contract/rest/api.js';
import { targetKinds } from '../../src/contract/states.js';
import { setParams } from '../address.js';
import { useApi } from '../api.js';
import { useAction } from '../hooks.js';
import { partOf, unwrapped } from '../ui/message-parts.js';
import { blank, type Composition, type Editing } from './composition.js';
import { otherPartsOf, parsedMessage } from './simple.js';

const isBlank = (composition: Composition) => JSON.stringify(composition) === JSON.stringify(blank);

/** A campaign's message and the options that say what kind it is. Its name and its times are its own. */
async function copyOf(call: Api, id: string): Promise<Composition> {
  const [{ message }, { priority, category, replaceKey }] = await Promise.all([
    call.campaignMessage(id),
    call.status(id),
  ]);
  const json = message === null ? '' : JSON.stringify(message, null, 2);
  const hasTarget = targetKinds.some((kind) => partOf(unwrapped(message), kind));
  return {
    ...blank,
    source: hasTarget ? 'message' : 'files',
    campaign: id,
    json,
    editor: otherPartsOf(parsedMessage(json) ?? {}).length > 0 ? 'json' : 'simple',
    options: { category, replaceKey, priority: priority === 'bulk' && !hasTarget ? '' : priority },
  };
}

/** Applies the address's preset once, and takes it out of the address so that a reload keeps later edits. */
export function usePreset(params: URLSearchParams, { composition, change }: Editing) {
  const api = useApi();
  const action = useAction();
  /** What was in the form before, and the campaign that it now copies, if any. */
  const [replaced, setReplaced] = useState<{ before: Composition; like?: string }>();
  const isNew = params.has('new');
  const like = params.get('like');
  const saved = params.get('saved');
  useLayoutEffect(() => {
    if (!isNew && !like && !saved) return;
    setParams({ new: undefined, like: undefined, saved: undefined });
    if (isNew && !isBlank(composition)) {
      change(blank);
      setReplaced({ before: composition });
    }
    if (saved) change({ source: 'saved', saved });
    if (like)
      action.run(async () => {
        change(await copyOf(api.call, like));
        setReplaced({ before: composition, like });
      });
  }, [isNew, like, saved]);
  function undo() {
    if (replaced) change(replaced.before);
    setReplaced(undefined);
  }
  // Once a new campaign has been begun, bringing back the old one would lose it.
  const isOffered = replaced?.like !== undefined || isBlank(composition);
  return { error: action.error, replaced: isOffered ? replaced : undefined, undo };
}
