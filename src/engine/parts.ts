import type { ActiveSet } from './active-set.js';
import type { ClaimedChunks } from './claimed-chunks.js';
import type { CommitBuffer } from './commit-buffer.js';
import type { Lookahead } from './lookahead.js';
import type { Meter } from './meter.js';
import type { Pacer } from './pacer.js';
import type { Renewer } from './renewer.js';
import type { Routing } from './routing.js';
import type { SendLoop } from './send-loop.js';
import type { Settler } from './settler.js';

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
