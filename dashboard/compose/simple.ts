// The Simple editor's view of the message's JSON. It changes only the fields that it shows.
import { parseExactly } from '../../src/text/json-text.js';
import { firstText, isObject, partOf, unwrapped } from '../ui/message-parts.js';

export interface SimpleText {
  title: string;
  body: string;
  image: string;
}

/** Nothing if the text is not a JSON object. No text at all is an empty message. */
export function parsedMessage(json: string): Record<string, unknown> | undefined {
  try {
    const message: unknown = parseExactly(json.trim() || '{}');
    return isObject(message) ? message : undefined;
  } catch {
    return undefined;
  }
}

export function simpleTextOf(message: unknown): SimpleText {
  const textAt = (key: string) => firstText(partOf(unwrapped(message), 'notification', key));
  return {
    title: textAt('title') ?? '',
    body: textAt('body') ?? '',
    image: textAt('image') ?? textAt('imageUrl') ?? '',
  };
}

/** The field that edits this path of the message, if there is one. */
export function simplePartAt(path = ''): keyof SimpleText | undefined {
  return path.match(/^(?:message\.)?notification\.(title|body|image)(?:Url)?$/)?.[1] as keyof SimpleText | undefined;
}

/** The parts of the message that the Simple editor does not show. */
export function otherPartsOf(message: Record<string, unknown>): string[] {
  const inner = isObject(message.message) ? message.message : {};
  return Object.keys({ ...inner, ...message }).filter((key) => key !== 'message' && key !== 'notification');
}

/** The message's JSON with this text in it. */
export function withSimpleText(message: Record<string, unknown>, { title, body, image }: SimpleText): string {
  const written = {
    title: title || undefined,
    body: body || undefined,
    image: image || undefined,
    imageUrl: undefined,
  };
  function edited(bare: Record<string, unknown>) {
    const notification = { ...(isObject(bare.notification) && bare.notification), ...written };
    return { ...bare, notification: JSON.stringify(notification) === '{}' ? undefined : notification };
  }
  const whole = isObject(message.message) ? { ...message, message: edited(message.message) } : edited(message);
  const json = JSON.stringify(whole, null, 2);
  return json === '{}' ? '' : json;
}
