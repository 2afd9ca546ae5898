import type { Target } from '../../contract/states.js';
import { targetKinds } from '../../contract/states.js';
import type { WireMessage } from '../../contract/wire-message.js';
import { flag, isObject, type JsonObject, kindOf, maxMessageChars, refuse, refuseSlip, type Walk } from './rules.js';
import { messageRule } from './schema.js';
import { checkTarget } from './target.js';

export type { WireMessage } from '../../contract/wire-message.js';
export type { Message } from '../types.js';
export { checkTarget } from './target.js';

export interface ParsedMessage {
  message: WireMessage;
  target?: Target;
  validateOnly?: boolean;
}

const dryRunKeys = ['validate_only', 'validateOnly'];

/** The message itself, whether it came bare or inside FCM's request. */
export function unwrap(input: unknown): JsonObject {
  if (!isObject(input)) return refuse('message', `must be an object, not ${kindOf(input)}`);
  const { message } = input;
  if (message === undefined) return input;
  if (!isObject(message)) return refuse('message', `must be an object, not ${kindOf(message)}`);
  for (const key of Object.keys(input)) {
    if (key !== 'message' && !dryRunKeys.includes(key) && input[key] !== undefined) {
      refuse(key, 'cannot stand beside "message"; move it inside');
    }
  }
  return message;
}

function targetOf(message: JsonObject): Target | undefined {
  let found: Target | undefined;
  let blank: Target['kind'] | undefined;
  for (const kind of targetKinds) {
    const value = message[kind];
    if (value === '') blank = kind;
    else if (value !== undefined && value !== null) {
      if (found) refuse('message', `has two targets, ${found.kind} and ${kind}; keep one`);
      found = { kind, target: checkTarget(kind, value) };
    }
  }
  return !found && blank ? refuse(blank, 'is empty') : found;
}

/** A dry run that is asked for anywhere wins: the opposite mistake would notify real people. */
function dryRunOf(holder: JsonObject, walk: Walk, soFar?: boolean): boolean | undefined {
  let asked = soFar;
  for (const key of dryRunKeys) {
    const value = holder[key];
    if (value !== undefined && value !== null) asked = (flag(value, key, walk) as boolean) || asked === true;
  }
  return asked;
}

/**
 * A time to live that is a number counts milliseconds, as in the Admin SDK. Two things suggest that seconds were meant:
 * the message is otherwise in FCM's spelling, and the number makes no whole second.
 */
function checkTtlUnit(walk: Walk, isWrapped: boolean): void {
  if (!walk.bareTtl) return;
  const { path, amount } = walk.bareTtl;
  const signs = [isWrapped || walk.hasFcmSpelling, amount % 1000 !== 0];
  const problem = `has no unit; write "${amount}s" for seconds, or "${amount / 1000}s" for milliseconds`;
  if (signs.every(Boolean)) refuseSlip(path, problem, walk);
  else if (signs.some(Boolean)) walk.warn?.(`${path} ${problem}, which is how it is read.`);
}

export type ParseOptions = Pick<Walk, 'defer' | 'warn' | 'allowsSlips'>;

/** As `parseMessage`, but `defer` may put off the strings that are templates, and `warn` hears of likely slips. */
export function parseDeferring(input: unknown, options: ParseOptions): ParsedMessage {
  const bare = unwrap(input);
  // Unknown fields pass through, but these are slips: a key would be printed and sent, and a bare title refused by FCM.
  if ((bare.private_key ?? bare.refresh_token) !== undefined)
    refuse('message', 'is a key file, not a message; give a key as the credentials');
  if ((bare.title ?? bare.body) !== undefined)
    refuse('message', 'has its title or body outside "notification"; move it inside');
  const walk: Walk = { charsLeft: maxMessageChars, ...options };
  const parsed: ParsedMessage = { message: messageRule(bare, 'message', walk) as WireMessage };
  checkTtlUnit(walk, bare !== input);
  const target = targetOf(bare);
  if (target) parsed.target = target;
  const validateOnly = dryRunOf(bare, walk, bare === input ? undefined : dryRunOf(input as JsonObject, walk));
  if (validateOnly !== undefined) parsed.validateOnly = validateOnly;
  return parsed;
}

/**
 * Checks a message in FCM's form or the Admin SDK's, and returns a copy in FCM's form with the target set apart.
 * Throws `invalid-input`, naming the field.
 */
export function parseMessage(input: unknown): ParsedMessage {
  return parseDeferring(input, {});
}
