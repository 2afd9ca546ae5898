// Work in progress, which outlasts a visit to another page and a reload. Like the key, it stays in its own tab.
import { useReducer } from 'preact/hooks';
import { useProject } from './api.js';

/** Session storage holds only what JSON can. This also holds the rest, such as chosen files, until a reload. */
const inMemory = new Map<string, object>();

function stored(key: string): object {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? '{}');
  } catch {
    return {};
  }
}

function store(key: string, value: object): void {
  inMemory.set(key, value);
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // It is too large. An older one must not come back in its place.
    sessionStorage.removeItem(key);
  }
}

/** State that each project has its own of. A change is kept even if the page that makes it has been left. */
export function useKept<T extends object>(name: string, blank: T): [T, (changes: Partial<T>) => void] {
  const key = `pushpace-${name} ${useProject()}`;
  const [, render] = useReducer<number, void>((count) => count + 1, 0);
  if (!inMemory.has(key)) inMemory.set(key, { ...blank, ...stored(key) });
  function change(changes: Partial<T>) {
    store(key, { ...blank, ...inMemory.get(key), ...changes });
    render();
  }
  return [inMemory.get(key) as T, change];
}

export function forgetKept(): void {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith('pushpace-')) sessionStorage.removeItem(key);
  inMemory.clear();
}
