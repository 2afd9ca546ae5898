// Removing people from the store for good.
import { operation } from './declare.js';
import { whoList } from './suppressions.js';

/** What the store holds of some people. */
export interface Erasure {
  /** How many of the names that were given it has nothing under. */
  unknown: number;
  /** The devices that were named, and those that any row gives to a user id that was. */
  devices: number;
  /** How many campaigns have rows of theirs. */
  campaigns: number;
  savedAudiences: string[];
  singleSends: number;
  /** Their messages that have yet to go out, which are cancelled. */
  pending: number;
  deadTokens: number;
  /** They go on working, under a hash of the name. */
  optOuts: number;
  /** User ids that were not named, and have one of these devices. They lose its rows, and keep their others. */
  otherUsers: number;
}

export const erasureOperations = {
  /** Changes nothing. It throws where `erase` would. */
  planErasure: operation<(who: string[]) => Promise<Erasure>>({
    route: 'POST /api/erasures/plan',
    summary: 'What erasing some people would remove',
    scope: 'admin',
    changes: false,
    recordedAs: 'lookup',
    args: { who: whoList },
    large: true,
  }),
  /** Each of `who` is a target or a user id. Resolves with what there was, once it is gone. */
  erase: operation<(who: string[]) => Promise<Erasure>>({
    route: 'POST /api/erasures',
    summary: "Remove some people's targets, ids and values for good",
    scope: 'admin',
    changes: true,
    args: { who: whoList },
    large: true,
  }),
};
