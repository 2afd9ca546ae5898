// What a message shows on a screen.

import type { WireMessage } from '../contract/wire-message.js';
import { isObject } from './check/rules.js';

/** The fields that hold a notification's text, or the key under which the app looks its text up. */
const textFields = [
  ...['title', 'subtitle', 'body'],
  ...['title_loc_key', 'body_loc_key', 'titleLocKey', 'bodyLocKey'],
  ...['title-loc-key', 'subtitle-loc-key', 'loc-key'],
];

/** The texts of one platform's notification, or of an APNs alert, whose title and body may be objects in turn. */
function textsOf(notification: unknown): string[] {
  if (typeof notification === 'string') return [notification];
  return isObject(notification) ? textFields.flatMap((field) => textsOf(notification[field])) : [];
}

export function hasText(notification: unknown): boolean {
  if (!isObject(notification)) return typeof notification === 'string' && notification !== '';
  return textFields.some((field) => hasText(notification[field]));
}

/** The texts of the message's notifications on all platforms, empty ones included. A data message has none. */
export function shownTexts({ notification, android, android_v2, apns, webpush }: WireMessage): string[] {
  const androidNotification = android_v2?.remote_notification?.notification ?? android?.notification;
  return [notification, androidNotification, apns?.payload?.aps?.alert, webpush?.notification].flatMap(textsOf);
}

/** Whether a device shows the message by itself, as opposed to handing data to the app. */
export function isDisplayed({ notification, android, android_v2, apns, webpush }: WireMessage): boolean {
  const parts = [
    notification,
    android?.notification,
    android_v2?.remote_notification?.notification,
    webpush?.notification,
  ];
  return parts.some((part) => Object.keys(part ?? {}).length > 0) || apns?.payload?.aps?.alert !== undefined;
}
