// What is taken from a firebase-admin app. The package itself is optional, and loaded only to find the default app.
import { type Settings, type SettingsInput, settingTable } from '../../contract/settings.js';
import { FirebaseMessagingError } from './errors.js';

/** The part of firebase-admin's `App` that is used. */
export interface App {
  readonly name: string;
  readonly options: { projectId?: string; credential?: object };
}

export const defaultAppName = '[DEFAULT]';

/** Without one, pushpace's own settings serve if they say where to send. */
export async function defaultApp(own: Settings): Promise<App | undefined> {
  const sdk = await import('firebase-admin/app').catch(() => undefined);
  const app = sdk?.getApps().find(({ name }) => name === defaultAppName);
  if (app || own.credentials || own.projectId || own.endpoint !== settingTable.endpoint.fallback) return app;
  throw new FirebaseMessagingError(
    'app/no-app',
    'There is no default Firebase app. Call initializeApp() first, or pass getMessaging an app, or options with credentials.',
  );
}

/** The app's credential and project come after the options, and before variables and the config file. */
export async function settingsOfApp({ options }: App, given: SettingsInput, own: Settings): Promise<Settings> {
  const credential = options.credential as { projectId?: string; getProjectId?(): Promise<string> } | undefined;
  const projectId =
    given.projectId ??
    options.projectId ??
    credential?.projectId ??
    own.projectId ??
    (process.env.GOOGLE_CLOUD_PROJECT || process.env.GCLOUD_PROJECT || (await credential?.getProjectId?.()));
  return { ...own, projectId, credentials: given.credentials ?? credential ?? own.credentials };
}

/** `deleteApp` calls `delete` on each of the app's services. */
export function onDelete(app: App, close: () => Promise<void>): void {
  const host = app as App & { getOrInitService?(name: string, make: () => object): unknown };
  host.getOrInitService?.('pushpace', () => ({ delete: close }));
}
