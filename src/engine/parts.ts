import type { Pacer } from './send/pacer.js';
import type { Routing } from './send/routing.js';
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
