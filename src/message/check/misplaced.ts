// Fields that people write in the wrong block, many of them from FCM's retired legacy API. FCM refuses every request
// that has one, so they are refused up front. Each table gives the place where its fields belong.

type Homes = Record<string, string>;

const under = (block: string, names: string[]): Homes =>
  Object.fromEntries(names.map((name) => [name, `${block}.${name}`]));

const aps = 'apns.payload.aps';

const inAndroidNotification: Homes = {
  ...under('android.notification', [
    ...['icon', 'color', 'sound', 'tag', 'click_action', 'channel_id', 'ticker', 'sticky', 'visibility'],
    ...['body_loc_key', 'body_loc_args', 'title_loc_key', 'title_loc_args'],
    ...['default_sound', 'notification_priority', 'notification_count'],
  ]),
  android_channel_id: 'android.notification.channel_id',
};

const inAps: Homes = {
  badge: `${aps}.badge`,
  content_available: `${aps}.content-available`,
  mutable_content: `${aps}.mutable-content`,
};

/** What the legacy API took once for all platforms. */
const byPlatform: Homes = {
  ...inAndroidNotification,
  ...inAps,
  ...under('android', ['collapse_key', 'restricted_package_name', 'direct_boot_ok']),
  sound: `android.notification.sound and ${aps}.sound`,
  click_action: `android.notification.click_action, ${aps}.category or webpush.fcm_options.link`,
  subtitle: `${aps}.alert.subtitle`,
  priority: 'android.priority and apns.headers.apns-priority',
  ttl: 'android.ttl, as in "3600s"',
  time_to_live: 'android.ttl, as in "3600s"',
  link: 'webpush.fcm_options.link',
};

export const misplacedIn = {
  message: { ...byPlatform, image: 'notification.image', aps, dry_run: 'validate_only' },
  notification: { ...byPlatform, data: 'data, beside notification' },
  android: {
    ...inAndroidNotification,
    ...under('android.notification', ['title', 'body', 'image']),
    time_to_live: 'android.ttl, as in "3600s"',
  },
  androidNotification: {
    ...under('android', ['ttl', 'collapse_key']),
    android_channel_id: 'android.notification.channel_id',
  },
  apns: {
    ...inAps,
    ...under(aps, ['alert', 'sound', 'category', 'content-available', 'mutable-content']),
    ...under('apns.headers', ['apns-priority', 'apns-push-type', 'apns-expiration', 'apns-collapse-id']),
    aps,
    priority: 'apns.headers.apns-priority',
  },
  webpush: {
    ...under('webpush.notification', ['title', 'body', 'icon']),
    link: 'webpush.fcm_options.link',
    ttl: 'webpush.headers.TTL',
  },
} satisfies Record<string, Homes>;
