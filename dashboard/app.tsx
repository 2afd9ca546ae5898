import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { KeyRights } from '../src/contract/keys.js';
import type { ProjectInfo } from '../src/contract/rest/api.js';
import { nameProject, useAddress } from './address.js';
import { Api, ApiContext, RequestFailed } from './api.js';
import { useAction } from './hooks.js';
import { forgetKept } from './kept.js';
import { RightsContext } from './session.js';
import { Brand, Shell } from './shell.js';
import { Button, Feedback, Field, Form, textOf } from './ui/forms.js';

const storedKey = 'pushpace-key';

interface Session {
  /** Absent for a person who signed in at a proxy. */
  key?: string;
  rights: KeyRights;
  projects: ProjectInfo[];
}

/** Takes `#key=…` out of the address, so that it is not left on screen or copied with a link. */
function takeKeyFromAddress(): string | undefined {
  if (!location.hash.startsWith('#key=')) return undefined;
  // A plus in a key is a plus, not a form's space.
  const key = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('key');
  history.replaceState(null, '', location.pathname + location.search);
  return key ?? undefined;
}

/** Whom a proxy has signed in, if anyone. It throws if the server was given a token, and refused it. */
async function sessionFromProxy(): Promise<Session | undefined> {
  const { call } = new Api();
  try {
    return { rights: await call.whoami(), projects: await call.projects() };
  } catch (error) {
    if (error instanceof RequestFailed && error.field === 'apiKey') return undefined;
    throw error;
  }
}

export function App() {
  const [session, setSession] = useState<Session>();
  const [restoring, setRestoring] = useState(true);
  const action = useAction();

  async function signIn(key: string) {
    if (!/^[ -~]+$/.test(key)) throw new Error('That is not a key: a key has only ASCII characters.');
    const api = new Api(key);
    let refused = false;
    api.addEventListener('refused', () => {
      refused = true;
      sessionStorage.removeItem(storedKey);
    });
    const projects = await api.call.projects().catch((error: unknown) => {
      throw refused ? new Error('The server does not accept that key.') : error;
    });
    sessionStorage.setItem(storedKey, key);
    setSession({ key, projects, rights: await api.call.whoami() });
  }

  function signOut(why?: string) {
    sessionStorage.removeItem(storedKey);
    setSession(undefined);
    if (why) action.run(() => Promise.reject(new Error(why)));
  }

  useLayoutEffect(() => {
    const restore = (key: string | null) =>
      action.run(() => (key ? signIn(key) : sessionFromProxy().then(setSession)).finally(() => setRestoring(false)));
    restore(takeKeyFromAddress() ?? sessionStorage.getItem(storedKey));
    addEventListener('hashchange', () => {
      const key = takeKeyFromAddress();
      if (key) restore(key);
    });
  }, []);

  if (session) return <SignedIn session={session} signOut={signOut} />;
  return (
    <main class="sign-in">
      <h1>
        <Brand />
      </h1>
      {restoring ? (
        <p class="empty">Signing in…</p>
      ) : (
        <Form class="card stack" onSubmit={(form) => action.run(() => signIn(textOf(form, 'key') ?? ''))}>
          <Field
            label="API key"
            name="key"
            type="password"
            autocomplete="current-password"
            required
            autofocus
            hint="An admin, campaigns or read key: a named one, PUSHPACE_API_KEY, or the one that pushpace serve made at its first start. It is kept in this tab only."
          />
          <Feedback of={action} />
          <Button type="submit" tone="primary" busy={action.busy}>
            Sign in
          </Button>
        </Form>
      )}
    </main>
  );
}

function SignedIn({ session: { key, rights, projects }, signOut }: { session: Session; signOut(why?: string): void }) {
  const address = useAddress();
  // A link to a project that is not served here shows the server's refusal, never another project's figures.
  const project = address.project ?? projects[0]?.project ?? '';
  useLayoutEffect(() => nameProject(project), [address]);
  const api = useMemo(() => {
    const made = new Api(key, project);
    const why = key
      ? 'The server no longer accepts the key. Sign in again.'
      : 'Your sign-in has ended. Reload the page to sign in again.';
    made.addEventListener('refused', () => signOut(why));
    return made;
  }, [key, project]);
  function leave() {
    forgetKept();
    signOut();
  }

  return (
    <ApiContext.Provider value={api}>
      <RightsContext.Provider value={rights}>
        <Shell
          address={address}
          projects={[...new Set([...projects.map((info) => info.project), project])]}
          signOut={key ? leave : undefined}
        />
      </RightsContext.Provider>
    </ApiContext.Provider>
  );
}
