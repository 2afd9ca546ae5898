// What is taken from a firebase-admin app. The package itself is optional, and loaded only when it is needed.
import { isRemote, type SenderSetup } from '../../client/sender.js';
import { type SettingsInput, settingTable } from '../../contract/settings.js';
import { FirebaseMessagingError } from './messaging-error.js';
import type { MessagingTopicManagementResponse } from './types.js';

/** The part of firebase-admin's `App` that is used. */
export interface App {
  readonly name: string;
  readonly options: { projectId?: string; credential?: object };
}

type TopicCall = (tokens: string | string[], topic: string) => Promise<MessagingTopicManagementResponse>;
type TopicCallName = 'subscribeToTopic' | 'unsubscribeFromTopic';

/** An SDK that lacks the legacy calls still uses the Instance ID API for the plain ones. */
type TopicManager = Record<TopicCallName, TopicCall> & Partial<Record<`${TopicCallName}Legacy`, TopicCall>>;

export const defaultAppName = '[DEFAULT]';

// Next.js takes an import as optional only inside `try`, so neither import of firebase-admin uses `.catch`.
export async function findDefaultApp(): Promise<App | undefined> {
  try {
    const { getApps } = await import('firebase-admin/app');
    return getApps().find(({ name }) => name === defaultAppName);
  } catch {
    return undefined;
  }
}

const saysWhereToSend = (own: SenderSetup) =>
  isRemote(own) || own.credentials || own.projectId || own.endpoint !== settingTable.endpoint.fallback;

/** The app's credential and project come after the options, and before variables and the config file. */
export async function setupOfApp(app: App | undefined, given: SettingsInput, own: SenderSetup): Promise<SenderSetup> {
  if (!app) {
    if (saysWhereToSend(own)) return own;
    throw new FirebaseMessagingError({
      code: 'app/no-app',
      message:
        'There is no default Firebase app. Call initializeApp() first, or pass getMessaging an app, or options with credentials.',
    });
  }
  const credential = app.options.credential as { projectId?: string; getProjectId?(): Promise<string> } | undefined;
  const stated = given.projectId ?? app.options.projectId ?? credential?.projectId;
  const fromEnv = process.env.GOOGLE_CLOUD_PROJECT || process.env.GCLOUD_PROJECT || undefined;
  // A thin client needs no Google credential, so the app's is not asked.
  if (isRemote(own)) return { ...own, project: stated ?? own.project ?? fromEnv };
  const projectId = stated ?? own.projectId ?? fromEnv ?? (await credential?.getProjectId?.());
  return { ...own, projectId, credentials: given.credentials ?? credential ?? own.credentials };
}

/** The SDK's own `Messaging` for the app, which manages topics with the app's credential. */
export async function sdkMessagingOf(app: App | undefined): Promise<TopicManager> {
  let sdk: typeof import('firebase-admin/messaging');
  try {
    sdk = await import('firebase-admin/messaging');
  } catch (cause) {
    const message = 'Topic subscriptions are passed to firebase-admin, which could not be loaded. Install it.';
    throw new FirebaseMessagingError({ code: 'app/no-app', message, cause });
  }
  return sdk.getMessaging(app as Parameters<typeof sdk.getMessaging>[0]);
}

/** `deleteApp` calls `delete` on each of the app's services. */
export function onDelete(app: App, close: () => Promise<void>): void {
  const host = app as App & { getOrInitService?(name: string, make: () => object): unknown };
  host.getOrInitService?.('pushpace', () => ({ delete: close }));
}
