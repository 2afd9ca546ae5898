export type StringMap = Record<string, string>;

/** Fields that FCM adds later pass through unchecked. */
export interface Open {
  [field: string]: unknown;
}

interface WireNotification extends Open {
  title?: string;
  body?: string;
  image?: string;
}

interface WireAndroidNotification extends WireNotification {
  tag?: string;
}

export interface WireAndroid extends Open {
  /** Seconds, such as `"3.5s"`. */
  ttl?: string;
  collapse_key?: string;
  data?: StringMap;
  notification?: WireAndroidNotification;
  /** Only in `android_v2`. */
  remote_notification?: Open & { notification?: WireAndroidNotification };
}

/** A message as FCM's HTTP v1 API takes it, without its target. */
export interface WireMessage extends Open {
  data?: StringMap;
  notification?: WireNotification;
  android?: WireAndroid;
  android_v2?: WireAndroid;
  apns?: Open & { headers?: StringMap; payload?: Open & { aps?: Open } };
  webpush?: Open & { headers?: StringMap; data?: StringMap; notification?: Open };
}
