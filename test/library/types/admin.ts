// Compiled by `npm run typecheck`, and never run.
import type * as Sdk from 'firebase-admin/messaging';
import type * as Ours from '../../../src/library/admin/index.js';

declare const messaging: Ours.Messaging;
declare const theirs: {
  message: Sdk.Message;
  multicast: Sdk.MulticastMessage;
  topics: Sdk.MessagingTopicManagementResponse;
};
declare const ours: { message: Ours.TokenMessage; multicast: Ours.MulticastMessage };

// Each side's types fit the other's.
export const fromTheirs: {
  message: Ours.Message;
  multicast: Ours.MulticastMessage;
  topics: Ours.MessagingTopicManagementResponse;
} = theirs;
export const fromOurs: { message: Sdk.Message; multicast: Sdk.MulticastMessage } = ours;

// Ours lack none of the SDK's fields.
type Lacking<Theirs, Own> = Exclude<keyof Theirs, keyof Own>;
declare const lacking:
  | Lacking<Sdk.BaseMessage, Ours.BaseMessage>
  | Lacking<Sdk.AndroidConfig, Ours.AndroidConfig>
  | Lacking<Sdk.AndroidNotification, Ours.AndroidNotification>
  | Lacking<Sdk.ApnsConfig, Ours.ApnsConfig>
  | Lacking<Sdk.ApsAlert, Ours.ApsAlert>
  | Lacking<Sdk.WebpushConfig, Ours.WebpushConfig>;
export const none: never = lacking;

messaging.send(theirs.message);
messaging.sendEachForMulticast(theirs.multicast);
messaging.sendEachForMulticast({ fids: ['a'], data: { any: 'key' } });
messaging.send({ token: 'a', apns: { payload: { aps: { 'content-state': {} }, custom: 1 } } });
messaging.send({ message: { token: 'a', android: { collapse_key: 'k', ttl: '3s' } }, validate_only: true });
messaging.send({
  token: 'a',
  android: { collapse_key: 'k' },
  apns: { payload: { aps: { 'mutable-content': 1 }, id: 1 } },
});

// @ts-expect-error: misspelt at the top
messaging.send({ token: 'a', notifcation: { title: 'Hi' } });
// @ts-expect-error: misspelt in a block
messaging.sendEach([{ token: 'a', android: { notification: { chanelId: 'news' } } }]);
// @ts-expect-error: misspelt in a multicast
messaging.sendEachForMulticast({ tokens: ['a'], notification: { titel: 'Hi' } });
// @ts-expect-error: misspelt in a message of its own
export const misspelt: Ours.Message = { token: 'a', webpush: { fcmOptions: { lnk: '/' } } };
