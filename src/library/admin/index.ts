// A stand-in for `firebase-admin/messaging`.
import { isDeepStrictEqual } from 'node:util';
import { type App, defaultAppName, onDelete } from './app.js';
import { AppSender, type MessagingOptions } from './app-sender.js';
import { adminError } from './errors.js';
import { Messaging } from './messaging.js';
import { FirebaseMessagingError } from './messaging-error.js';

export type { App } from './app.js';
export type { MessagingOptions } from './app-sender.js';
export type { BatchResponse, SendResponse } from './batch.js';
export { Messaging } from './messaging.js';
export { FirebaseMessagingError, MessagingErrorCode } from './messaging-error.js';
export type * from './types.js';

/** By the app's name, since the default app can be asked for before it has been looked up. */
const open = new Map<string, { messaging: Messaging; sender: AppSender; options: MessagingOptions }>();

/** The app's one shared sender, which the first call's options set up. Nothing is opened before the first send. */
export function getMessaging(app?: App, options?: MessagingOptions): Messaging {
  if (app !== undefined && (typeof app?.options !== 'object' || app.options === null))
    throw new FirebaseMessagingError({
      code: 'messaging/invalid-argument',
      message: 'The first argument of getMessaging must be a Firebase app, or undefined for the default one.',
    });
  const name = app?.name ?? defaultAppName;
  const known = open.get(name);
  if (!known || (app && app !== (known.sender.app ?? app))) return create(name, app, options ?? {});
  if (options && !isDeepStrictEqual({ ...options }, known.options))
    throw new FirebaseMessagingError({
      code: 'app/invalid-app-options',
      message: `The app "${name}" has a sender with other options already. Give the options in the first call of getMessaging, or close that sender.`,
    });
  if (app && !known.sender.app) {
    known.sender.app = app;
    closeWith(app);
  }
  return known.messaging;
}

function closeWith(app: App): void {
  const { name } = app;
  onDelete(app, async () => {
    const known = open.get(name);
    if (known?.sender.app === app) await known.messaging.close();
  });
}

function create(name: string, app: App | undefined, options: MessagingOptions): Messaging {
  try {
    const sender = new AppSender(app, options, closeWith);
    const messaging = new Messaging(sender, () => open.get(name)?.sender === sender && open.delete(name));
    if (app) closeWith(app);
    open.set(name, { messaging, sender, options: { ...options } });
    return messaging;
  } catch (error) {
    throw adminError(error, 'app/invalid-app-options');
  }
}
