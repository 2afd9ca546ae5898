// The message types of `firebase-admin/messaging`, by the same names. They are declared here because that package is
// optional. test/library/types/admin.ts checks that each is interchangeable with the SDK's.

type Strings = Record<string, string>;
/** The fields that Apple and browsers leave to the app. Only `any` lets an interface of the caller's own fit. */
// biome-ignore lint/suspicious/noExplicitAny: see above
type Custom = Record<string, any>;

export type Message = TokenMessage | FidMessage | TopicMessage | ConditionMessage;
export type TokenMessage = BaseMessage & { token: string };
export type FidMessage = BaseMessage & { fid: string };
export type TopicMessage = BaseMessage & { topic: string };
export type ConditionMessage = BaseMessage & { condition: string };

export interface MulticastMessage extends BaseMessage {
  tokens: string[];
  fids?: string[];
}

export interface FidMulticastMessage extends BaseMessage {
  fids: string[];
}

export interface BaseMessage {
  notification?: Notification;
  data?: Strings;
  android?: AndroidConfig;
  apns?: ApnsConfig;
  webpush?: WebpushConfig;
  fcmOptions?: FcmOptions;
}

/** Each of these fields is optional text. */
type Texts<Name extends string> = { [Field in Name]?: string };
/** Each of these fields is an optional boolean. */
type Flags<Name extends string> = { [Field in Name]?: boolean };

export interface Notification extends Texts<'title' | 'body' | 'imageUrl'> {}
export interface FcmOptions extends Texts<'analyticsLabel'> {}
export interface AndroidFcmOptions extends FcmOptions {}
export interface ApnsFcmOptions extends FcmOptions, Texts<'imageUrl'> {}
export interface WebpushFcmOptions extends Texts<'link'> {}

export interface AndroidConfig
  extends Texts<'collapseKey' | 'restrictedPackageName'>,
    Flags<'directBootOk' | 'bandwidthConstrainedOk' | 'restrictedSatelliteOk'> {
  /** Milliseconds. */
  ttl?: number;
  priority?: 'normal' | 'high';
  notification?: AndroidNotification;
  data?: Strings;
  fcmOptions?: AndroidFcmOptions;
}

export interface AndroidNotification
  extends Notification,
    Texts<'icon' | 'color' | 'sound' | 'tag' | 'ticker' | 'channelId' | 'clickAction' | 'titleLocKey' | 'bodyLocKey'>,
    Flags<'sticky' | 'localOnly' | 'defaultSound' | 'defaultVibrateTimings' | 'defaultLightSettings'> {
  titleLocArgs?: string[];
  bodyLocArgs?: string[];
  priority?: 'min' | 'low' | 'default' | 'high' | 'max';
  visibility?: 'public' | 'private' | 'secret';
  proxy?: 'allow' | 'deny' | 'if_priority_lowered';
  eventTimestamp?: Date;
  notificationCount?: number;
  vibrateTimingsMillis?: number[];
  lightSettings?: LightSettings;
}

export interface LightSettings {
  /** `#RRGGBB` or `#RRGGBBAA`. */
  color: string;
  lightOnDurationMillis: number;
  lightOffDurationMillis: number;
}

export interface ApnsConfig extends Texts<'liveActivityToken'> {
  payload?: ApnsPayload;
  headers?: Strings;
  fcmOptions?: ApnsFcmOptions;
}

export interface ApnsPayload extends Custom {
  aps: Aps;
}

export interface Aps extends Custom, Texts<'category' | 'threadId'>, Flags<'contentAvailable' | 'mutableContent'> {
  alert?: string | ApsAlert;
  sound?: string | CriticalSound;
  badge?: number;
}

export interface ApsAlert
  extends Texts<'title' | 'subtitle' | 'body' | 'launchImage'>,
    Texts<'titleLocKey' | 'subtitleLocKey' | 'locKey' | 'actionLocKey'> {
  titleLocArgs?: string[];
  subtitleLocArgs?: string[];
  locArgs?: string[];
}

export interface CriticalSound extends Flags<'critical'> {
  name: string;
  /** From 0 to 1. */
  volume?: number;
}

export interface WebpushConfig {
  notification?: WebpushNotification;
  data?: Strings;
  headers?: Strings;
  fcmOptions?: WebpushFcmOptions;
}

export interface WebpushNotification
  extends Custom,
    Texts<'title' | 'body' | 'icon' | 'image' | 'badge' | 'tag' | 'lang'>,
    Flags<'silent' | 'renotify' | 'requireInteraction'> {
  actions?: { action: string; title: string; icon?: string }[];
  dir?: 'auto' | 'ltr' | 'rtl';
  timestamp?: number;
  vibrate?: number | number[];
}

export interface MessagingTopicManagementResponse {
  successCount: number;
  failureCount: number;
  /** `index` is the token's place in the call. */
  errors: { index: number; error: { code: string; message: string; toJSON(): object } }[];
}
