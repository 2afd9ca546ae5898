import type { ActiveSet } from './claim/active-set.js';
import type { ClaimedChunks } from './claim/claimed-chunks.js';
import type { Lookahead } from './claim/lookahead.js';
import type { ReplaceScreen } from './claim/replace-screen.js';
import type { Renewer } from './lease/renewer.js';
import type { Parts } from './parts.js';
import type { SendLoop } from './send/send-loop.js';

/** The basic parts of an engine, and those that are built on them. */
export interface AllParts extends Parts {
  activeSet: ActiveSet;
  claimedChunks: ClaimedChunks;
  replaceScreen: ReplaceScreen;
  lookahead: Lookahead;
  sendLoop: SendLoop;
  renewer: Renewer;
}
