// Errors, and how each interface words them.
//
// Below the interfaces, a message names an option or an operation in backticks, as the library and the REST API spell
// it: "add `skipMissing: true`". The CLI and the dashboard put their own names in with `reword`.
import { brandError } from './error-brand.js';
import type { Halt } from './states.js';

export type ErrorCode =
  /** Bad usage or input. Nothing was taken. */
  | 'invalid-input'
  | 'not-found'
  /** The request clashes with an earlier one, such as a campaign id used again with other content. */
  | 'conflict'
  /** Sending has stopped for a cause that needs a person. What was taken is kept. */
  | 'halted'
  | 'backlog-full'
  | 'store-failed'
  | 'closed';

/** Why a request that repeats an earlier campaign is refused. */
export type RerunReason =
  /** It has no id, and another campaign has its message for its list, or for over ten of its devices. */
  | 'same-message'
  /** It has no id, and cannot be compared with a recent campaign that had its message. */
  | 'rows-removed'
  | 'other-message'
  | 'other-audience'
  | 'other-values'
  | 'other-options'
  /** The campaign has yet to send to devices that `exclude` or `where` now leaves out. */
  | 'left-out'
  /** It has `again`, and the id of a campaign that has ended. */
  | 'id-used'
  | 'id-deleted'
  /** Launching the draft would no longer do what its plan showed. */
  | 'plan-outdated';

/** What an error is about. */
export interface ErrorSubject {
  /** The option or setting at fault, or the one that is the way on, as the library spells it. */
  option?: string;
  /** The part of a message that is at fault, such as `notification.body`. */
  path?: string;
  /** The id of the earlier campaign that is in the way. */
  campaign?: string;
  reason?: RerunReason;
  /** How many devices the `reason` is about. */
  devices?: number;
  /** Set if what was asked for may have happened all the same, or still may. */
  maybeDone?: true;
}

/** An error as it crosses a thread or HTTP. */
export interface ErrorJson<Code = ErrorCode> extends ErrorSubject {
  code: Code;
  message: string;
}

/** Every error that pushpace raises on purpose. What FCM says about one message is an outcome, never an error. */
export class PushpaceError extends Error implements ErrorJson {
  override readonly name = 'PushpaceError';
  /** The option or setting at fault, or the one that is the way on. */
  readonly option?: string;
  /** The part of a message that is at fault, such as `notification.body`. */
  readonly path?: string;
  /** The id of the earlier campaign that is in the way. */
  readonly campaign?: string;
  readonly reason?: RerunReason;
  /** How many devices the `reason` is about. */
  readonly devices?: number;
  /** Set if what was asked for may have happened all the same, or still may. */
  readonly maybeDone?: true;

  constructor(
    readonly code: ErrorCode,
    message: string,
    details: ErrorOptions & ErrorSubject = {},
  ) {
    super(message, details);
    this.option = details.option;
    this.path = details.path;
    this.campaign = details.campaign;
    this.reason = details.reason;
    this.devices = details.devices;
    this.maybeDone = details.maybeDone;
  }
}

brandError(PushpaceError, 'PushpaceError');

export function invalid(message: string, details?: ErrorOptions & ErrorSubject): PushpaceError {
  return new PushpaceError('invalid-input', message, details);
}

export const haltError = ({ reason, detail }: Halt) =>
  new PushpaceError('halted', `Sending has halted: ${detail}`, { cause: { reason, detail } });

export const closedError = () => new PushpaceError('closed', 'The sender is closed');

/** Whether the request was turned down, as against having failed at some point that is not known. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof PushpaceError && !error.maybeDone && error.code !== 'store-failed' && error.code !== 'closed';

/** The same failure, for a caller whose request may have been carried out. */
export function maybeDone(error: PushpaceError): PushpaceError {
  if (error.maybeDone) return error;
  const message = `${error.message.replace(/\.$/, '')}. The request may have taken effect, so check before you repeat it`;
  return new PushpaceError(error.code, message, { ...errorToJson(error), cause: error.cause, maybeDone: true });
}

export function errorToJson(error: PushpaceError): ErrorJson {
  const { code, message, option, path, campaign, reason, devices, maybeDone } = error;
  return { code, message, option, path, campaign, reason, devices, maybeDone };
}

export function errorFromJson({ code, message, ...subject }: ErrorJson): PushpaceError {
  return new PushpaceError(code, message, subject);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
}

/** An interface's word for an option or an operation, or nothing if it has none. `value` is the text after the colon. */
export type Vocabulary = (name: string, value?: string) => string | undefined;

/** Text in double quotes is a user's own, and is matched only so that it is left alone. */
const quotedOrNamed = /"[^"\n]*"|`(\w+)(?:: ([^`\n]+))?`/g;

/** A message, a warning or a piece of advice in an interface's own words. `option` is the name that it may begin with. */
export function reword(text: string, wordFor: Vocabulary, option?: string): string {
  const worded = text.replace(quotedOrNamed, (match, name, value) => (name && wordFor(name, value)) ?? match);
  if (option === undefined || !text.startsWith(`${option}: `)) return worded;
  return (wordFor(option) ?? option) + worded.slice(option.length);
}
