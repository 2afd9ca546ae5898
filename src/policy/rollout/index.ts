// Making and checking plans is in plan.js, which is loaded only then, since its schema library is slow to load.
export { quotaNeeded } from './advice.js';
export type { Figures } from './guards.js';
export { onNewPath } from './hash.js';
export { type RolloutCommand, type Tick, tick, transition } from './machine.js';
export type { Guards, RolloutPlan, RolloutRoute, RolloutStep, RolloutUse } from './schema.js';
export { ceilingRps, eventsSince, isActive, type RolloutEvent, type RolloutState, shareOf } from './state.js';
export { describeRollout, type RolloutStatus, statusOf } from './status.js';
