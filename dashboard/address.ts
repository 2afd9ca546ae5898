// The address is the only record of where the reader is: `?project=ID#/section/id?name=value`. So Back, a reload and
// a copied link all show the same page of the same project.
import { useLayoutEffect, useState } from 'preact/hooks';

export interface Address {
  project: string | undefined;
  section: string;
  id: string | undefined;
  /** A page's own choices, such as a list's filter. */
  params: URLSearchParams;
}

/** Unlike decodeURIComponent, this does not throw on a link that was cut short. */
const decoded = (text: string) =>
  new URLSearchParams(`id=${text.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('id');

function readAddress(): Address {
  const [path = '', query] = location.hash.split('?');
  const [, section = '', id = ''] = path.split('/');
  return {
    project: new URLSearchParams(location.search).get('project') ?? undefined,
    section,
    id: decoded(id) || undefined,
    params: new URLSearchParams(query),
  };
}

export function useAddress(): Address {
  const [address, setAddress] = useState(readAddress);
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const event of ['popstate', 'hashchange']) addEventListener(event, () => setAddress(readAddress()), listening);
    return () => listening.abort();
  }, []);
  return address;
}

/** The one of `choices` that the address gives for `name`. */
export function useChoice<T extends string>(name: string, choices: Record<T, string>, fallback: NoInfer<T>): T {
  const given = useAddress().params.get(name);
  return (Object.keys(choices) as T[]).find((choice) => choice === given) ?? fallback;
}

/** A link to a page, such as `#/audit?subject=sale`. Empty values are left out. */
export function linkTo(path: string, params: Record<string, string | undefined> = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value) query.set(name, value);
  return String(query) ? `#/${path}?${query}` : `#/${path}`;
}

/** Changes the page's own choices, and adds no step to the browser's history. */
export function setParams(changes: Record<string, string | undefined>): void {
  const [path = ''] = location.hash.slice('#/'.length).split('?');
  location.replace(linkTo(path, { ...Object.fromEntries(readAddress().params), ...changes }));
}

/** Without it, a copied link would open whichever project comes first for its reader. */
export function nameProject(project: string): void {
  if (readAddress().project === undefined)
    history.replaceState(null, '', `?${new URLSearchParams({ project })}${location.hash}`);
}

/** Opens the same section of another project. An id or a filter of this project would mean nothing there. */
export function switchProject(project: string): void {
  history.pushState(null, '', `?${new URLSearchParams({ project })}${linkTo(readAddress().section)}`);
  dispatchEvent(new PopStateEvent('popstate'));
}
