import { firstText, partOf, unwrapped } from './message-parts.js';

export const platforms = { android: 'Android', apple: 'iPhone' };
export type Platform = keyof typeof platforms;

/** The blocks that a platform takes its text from, the one that wins first. */
function blocksFor(platform: Platform, message: unknown): unknown[] {
  const shared = partOf(message, 'notification');
  if (platform === 'android')
    return [
      partOf(message, 'android_v2', 'remote_notification', 'notification'),
      partOf(message, 'androidV2', 'remoteNotification', 'notification'),
      partOf(message, 'android', 'notification'),
      shared,
    ];
  const apns = partOf(message, 'apns');
  const alert = partOf(apns, 'payload', 'aps', 'alert');
  return [
    typeof alert === 'string' ? { body: alert } : alert,
    partOf(apns, 'fcm_options'),
    partOf(apns, 'fcmOptions'),
    shared,
  ];
}

const liquid = /(\{\{.*?\}\}|\{%.*?%\})/s;

/** Marks the places that each row fills in. */
const withMarks = (text: string) =>
  text
    .split(liquid)
    .map((part, at) => (at % 2 === 1 ? <mark key={`${at} ${part}`}>{part.slice(2, -2).trim()}</mark> : part));

interface NotificationProps {
  message: unknown;
  platform?: Platform;
  /** Its Liquid has yet to be filled in. */
  isTemplate?: boolean;
}

/** A message as a phone shows it, cut off about where a phone cuts it. The page may not fetch its image. */
export function Notification({ message: given, platform = 'android', isTemplate }: NotificationProps) {
  const message = unwrapped(given);
  const blocks = blocksFor(platform, message);
  const textAt = (...keys: string[]) => firstText(...blocks.flatMap((block) => keys.map((key) => partOf(block, key))));
  const [title, subtitle, body] = ['title', 'subtitle', 'body'].map((key) => {
    const text = textAt(key);
    return text && isTemplate ? withMarks(text) : text;
  });
  if (!title && !body)
    return (
      <p class="notification unseen">
        {partOf(message, 'data') ? 'No text is shown. The app gets the data.' : 'There is no text to show.'}
      </p>
    );
  return (
    <div class={`notification ${platform}`}>
      <span class="app-icon" aria-hidden="true" />
      <div>
        <p class="hint">Your app · now</p>
        {[title, subtitle].map(
          (line) =>
            line && (
              <p key={line} class="title" dir="auto">
                {line}
              </p>
            ),
        )}
        {body && (
          <p class="body" dir="auto">
            {body}
          </p>
        )}
      </div>
      {textAt('image', 'imageUrl') && <span class="picture">Image</span>}
    </div>
  );
}
