// The JSON of the REST API's single sends.
import type { ApiError } from '../../contract/api.js';
import type { SingleResult } from '../../service/index.js';
import type { SendOptions } from '../singles.js';

export type { ApiError };

/** `repeat`: its key was known, and this is the earlier message. */
export type MessageReceipt = Pick<SingleResult, 'id' | 'outcome'> & Partial<SingleResult> & { repeat: boolean };

/** Its options apply to every message that has none of its own. Give `messages`, or `message` with `tokens`. */
export interface BatchBody extends Omit<SendOptions, 'key'> {
  /** Each is a bare message, or `{ message, ...options }`. */
  messages?: unknown[];
  message?: unknown;
  tokens?: string[];
}

export interface BatchReceipt {
  taken: number;
  refused: number;
  /** In the order given. */
  results: ({ id: string; repeat: boolean } | ApiError)[];
}
