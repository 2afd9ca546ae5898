import type { ActiveSet } from './claim/active-set.js';
import type { ClaimedChunks } from './claim/claimed-chunks.js';
import type { Lookahead } from './claim/lookahead.js';
import type { Renewer } from './lease/renewer.js';
import type { Pacer } from './send/pacer.js';
import type { Routing } from './send/routing.js';
import type { SendLoop } from './send/send-loop.js';
import type { Meter } from './settle/meter.js';
import type { Settler } from './settle/settler.js';
import type { CommitBuffer } from './sync/commit-buffer.js';

/** The parts of an engine that the others are built on. */
export interface Parts {
  commitBuffer: CommitBuffer;
  settler: Settler;
  meter: Meter;
  pacer: Pacer;
  routing: Routing;
}

export interface AllParts extends Parts {
  activeSet: ActiveSet;
  claimedChunks: ClaimedChunks;
  lookahead: Lookahead;
  sendLoop: SendLoop;
  renewer: Renewer;
}
