// Making and checking plans is in plan.js, which is loaded only then, since its schema library is slow to load.

export { quotaNeeded } from './advice.js';
export type { Figures } from './guards.js';
export { onNewPath } from './hash.js';
export { previewsOf, type RolloutCommand, tick, transition } from './machine.js';
export { ceilingRps, eventsSince, isActive, type RolloutState, shareOf } from './state.js';
export { statusOf } from './status.js';
