import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Api } from '../src/contract/api.js';
import { messageOf } from '../src/contract/errors.js';
import { isUnanswered, useApi } from './api.js';

export interface Polled<T> {
  /** The last good answer, which stays through errors. */
  data?: T;
  error?: string;
  /** The error is the lack of any answer, and not a refusal. */
  unanswered?: boolean;
}

/**
 * Reads now, then every `everyMs` while the tab is visible, and at once after any write. `read` is also handed the
 * answer before. It starts afresh when one of its `inputs` changes.
 */
export function usePoll<T>(
  read: (call: Api, before: NoInfer<T> | undefined) => Promise<T>,
  everyMs: number,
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
      timer = window.setTimeout(poll, everyMs);
    }
    const listening = new AbortController();
    document.addEventListener('visibilitychange', poll, listening);
    api.addEventListener('changed', poll, listening);
    void poll();
    return () => {
      stop();
      listening.abort();
    };
  }, [api, everyMs, ...inputs]);
  return state;
}

export interface Action {
  busy: boolean;
  error?: string;
  /** What the last task said when it succeeded. */
  done?: string;
  /** Does nothing while an earlier task is running. */
  run(task: () => Promise<unknown>): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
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
        setState({ busy: false, error: messageOf(error) });
      }
      running.current = false;
    },
  };
}

export function useHash(): string {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return hash;
}

/** Moves the keyboard, and a screen reader, to something that has just appeared. */
export function useFocusOnMount<T extends HTMLElement>() {
  const element = useRef<T>(null);
  useLayoutEffect(() => element.current?.focus(), []);
  return element;
}
