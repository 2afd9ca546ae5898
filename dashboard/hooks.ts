import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../src/contract/errors.js';
import type { Api } from '../src/contract/rest/api.js';
import { isUnanswered, useApi } from './api.js';

export const never = Number.POSITIVE_INFINITY;

export interface Polled<T> {
  /** The last good answer, which stays through errors. */
  data?: T;
  error?: string;
  /** The error is the lack of any answer, and not a refusal. */
  unanswered?: boolean;
}

/**
 * Reads now, then every `everyMs` while the tab is visible, and at once after any write. `read` is also handed the
 * answer before. It starts afresh when one of its `inputs` changes. `everyMs` may depend on the latest answer, and is
 * `never` for a read that is too costly to repeat.
 */
export function usePoll<T>(
  read: (call: Api, before: NoInfer<T> | undefined) => Promise<T>,
  everyMs: number | ((data: NoInfer<T> | undefined) => number),
  inputs: unknown[] = [],
): Polled<T> {
  const api = useApi();
  const [state, setState] = useState<Polled<T>>({});
  useEffect(() => {
    let timer: number | undefined;
    let round = 0;
    let data: T | undefined;
    const stop = () => {
      clearTimeout(timer);
      return ++round;
    };
    async function poll() {
      const mine = stop();
      if (document.hidden) return;
      const answer: Polled<T> = await read(api.call, data).then(
        (fresh) => ({ data: fresh }),
        (error: unknown) => ({ data, error: messageOf(error), unanswered: isUnanswered(error) }),
      );
      // An answer asked for before a write would undo that write on screen.
      if (mine !== round) return;
      data = answer.data;
      setState(answer);
      const waitMs = typeof everyMs === 'number' ? everyMs : everyMs(data);
      if (waitMs !== never) timer = window.setTimeout(poll, waitMs);
    }
    const listening = new AbortController();
    document.addEventListener('visibilitychange', poll, listening);
    api.addEventListener('changed', poll, listening);
    void poll();
    return () => {
      stop();
      listening.abort();
    };
  }, [api, ...inputs]);
  return state;
}

export interface Action {
  busy: boolean;
  error?: string;
  /** The error as it was thrown. */
  cause?: unknown;
  /** What the last task said when it succeeded. */
  done?: string;
  /** Does nothing while an earlier task is running. */
  run(task: () => Promise<unknown>): void;
}

/** What an action said is true only until someone else acts, so it is shown for long enough to be read, and no longer. */
const doneShownMs = 8000;
const commandErrorShownMs = 30_000;

/** For a button that acts at once. Its error goes by itself, while a form's stays for as long as the form is mended. */
export const useCommand = () => useAction(commandErrorShownMs);

export function useAction(errorShownMs = never): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  useEffect(() => {
    const shownMs = state.error ? errorShownMs : doneShownMs;
    if (!(state.error ?? state.done) || shownMs === never) return;
    const timer = setTimeout(() => setState((now) => (now === state ? { busy: false } : now)), shownMs);
    return () => clearTimeout(timer);
  }, [state]);
  // State changes a render later, which a double click can beat.
  const running = useRef(false);
  return {
    ...state,
    async run(task) {
      if (running.current) return;
      running.current = true;
      setState({ busy: true });
      try {
        const said = await task();
        setState({ busy: false, done: typeof said === 'string' ? said : undefined });
      } catch (error) {
        setState({ busy: false, error: messageOf(error), cause: error });
      }
      running.current = false;
    },
  };
}

/** Moves the keyboard, and a screen reader, to something that has just appeared. */
export function useFocusOnMount<T extends HTMLElement>() {
  const element = useRef<T>(null);
  useLayoutEffect(() => element.current?.focus(), []);
  return element;
}
