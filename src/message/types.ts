import type { Open, StringMap } from '../contract/wire-message.js';

type SnakeCase<Name extends string> = Name extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${SnakeCase<Rest>}`
  : Name;

/**
 * Every field is optional and has both spellings. An interface, such as firebase-admin's, fits only the closed half of
 * the union, and a literal with a field that is not listed here fits only the open half.
 */
type Block<Shape, Closed = { [Name in keyof Shape & string as Name | SnakeCase<Name>]?: Shape[Name] }> =
  Closed | (Closed & Open);

type AnyCase<Word extends string> = Word | Uppercase<Word>;
type Importance = 'min' | 'low' | 'default' | 'high' | 'max';

/** Milliseconds as a number, or seconds as a string such as `"3.5s"`. */
type Duration = number | string;

interface Content {
  title: string;
  body: string;
  image: string;
  imageUrl: string;
}

type AndroidNotification = Block<
  Content & {
    icon: string;
    color: string;
    sound: string;
    tag: string;
    clickAction: string;
    bodyLocKey: string;
    bodyLocArgs: string[];
    titleLocKey: string;
    titleLocArgs: string[];
    channelId: string;
    ticker: string;
    sticky: boolean;
    eventTime: Date | string;
    eventTimestamp: Date | string;
    localOnly: boolean;
    priority: AnyCase<Importance>;
    notificationPriority: `PRIORITY_${Uppercase<Importance> | 'UNSPECIFIED'}`;
    vibrateTimings: string[];
    vibrateTimingsMillis: number[];
    defaultVibrateTimings: boolean;
    defaultSound: boolean;
    defaultLightSettings: boolean;
    lightSettings: Block<{
      color: string | { red?: number; green?: number; blue?: number; alpha?: number };
      lightOnDuration: string;
      lightOffDuration: string;
      lightOnDurationMillis: number;
      lightOffDurationMillis: number;
    }>;
    visibility: AnyCase<'private' | 'public' | 'secret'> | 'VISIBILITY_UNSPECIFIED';
    proxy: AnyCase<'allow' | 'deny' | 'if_priority_lowered'> | 'PROXY_UNSPECIFIED';
    notificationCount: number | string;
  }
>;

interface AndroidDelivery {
  ttl: Duration;
  collapseKey: string;
  restrictedPackageName: string;
  data: StringMap;
  fcmOptions: Block<{ analyticsLabel: string }>;
  directBootOk: boolean;
  bandwidthConstrainedOk: boolean;
  restrictedSatelliteOk: boolean;
}

type Aps = Block<{
  alert: string | object;
  badge: number | string;
  sound: string | Block<{ name: string; critical: boolean | 0 | 1; volume: number }>;
  category: string;
}>;

type BareMessage = Block<{
  token: string;
  fid: string;
  topic: string;
  condition: string;
  data: StringMap;
  notification: Block<Content>;
  android: Block<AndroidDelivery & { priority: AnyCase<'high' | 'normal'>; notification: AndroidNotification }>;
  androidV2: Block<
    AndroidDelivery & {
      remoteNotification: Block<{
        notification: AndroidNotification;
        mutableContent: boolean;
        useAsV1DataMessage: boolean;
      }>;
      backgroundSync: object;
    }
  >;
  apns: Block<{
    headers: StringMap;
    payload: Block<{ aps: Aps }>;
    liveActivityToken: string;
    fcmOptions: Block<{ analyticsLabel: string; image: string; imageUrl: string }>;
  }>;
  webpush: Block<{
    headers: StringMap;
    data: StringMap;
    notification: object;
    fcmOptions: Block<{ link: string; analyticsLabel: string }>;
  }>;
  fcmOptions: Block<{ analyticsLabel: string }>;
}>;

/** FCM's own JSON, bare or inside `{ message }`, or the Node Admin SDK's shape. */
export type Message = BareMessage | { message: BareMessage; validate_only?: boolean; validateOnly?: boolean };

/** Leaves out the open half of every block. A map of strings and Apple's payload have any keys by nature, and stay. */
type Closed<Value> = Value extends Date | unknown[]
  ? Value
  : string extends keyof Value
    ? Extract<Value, StringMap>
    : { [Name in keyof Value]: Name extends 'payload' ? Value[Name] : Closed<Value[Name]> };

/** A `Message` with only the fields that are known, so that the compiler catches a misspelt one. */
export type ClosedMessage = Closed<Message>;
