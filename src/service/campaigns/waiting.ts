// Why a pending row waits, for someone who has looked up its recipient.
import type { Delivery } from '../../contract/campaigns.js';
import type { Phase } from '../../contract/overview.js';
import { stopsEverything, type Waiting } from '../../contract/waiting.js';
import { bulkLane } from '../../policy/lanes.js';
import type { CampaignRecord, CampaignSpec } from '../../store/campaigns/campaigns.js';
import { findChunkOf } from '../../store/queue/chunk-of.js';
import { kindOfQueue } from '../../store/queue/queues.js';
import type { Context } from '../context.js';
import { overviewOperations } from '../fleet/overview.js';

/** Where a campaign's row is. A single send has no such place. */
export interface Place {
  campaign: CampaignRecord;
  spec: CampaignSpec;
  block: number;
  zone: string | undefined;
}

const held = ({ why, untilMs }: Phase): Waiting => ({ kind: 'held', why, untilMs });

async function nightOf({ spec: { night }, zone }: Place, nowMs: number): Promise<Waiting | undefined> {
  if (!night) return undefined;
  const { nightEndsAtMs } = await import('../../policy/local-time.js');
  const untilMs = nightEndsAtMs(zone ?? night.zone, night, nowMs);
  return untilMs === undefined ? undefined : { kind: 'night', why: 'It is night where they are.', untilMs };
}

async function inCampaign({ scope }: Context, place: Place, phase: Phase): Promise<Waiting | undefined> {
  const { id, state, header } = place.campaign;
  if (state !== 'running') return { kind: 'stopped', why: `Its campaign is ${state.replace('-', ' ')}.` };
  const nowMs = scope.db.now();
  const chunk = await findChunkOf(scope.db.sql, id, place.block);
  const night = await nightOf(place, nowMs);
  if (chunk && chunk.dueAtMs > (night?.untilMs ?? nowMs))
    return { kind: 'scheduled', why: 'It is scheduled for later.', untilMs: chunk.dueAtMs };
  const isBulk = (chunk ? kindOfQueue(chunk.queue).lane : header.lane) === bulkLane;
  const isHeld = isBulk && (phase.kind === 'blackout' || (phase.kind === 'quiet' && header.quietWindows));
  return night ?? (isHeld ? held(phase) : undefined);
}

/** For one request's deliveries: the project's phase is read once, and only if one of them is pending. */
export function waitingReader(context: Context) {
  let phase: Phase | undefined;
  return async ({ outcome, attempts }: Delivery, place?: Place): Promise<Waiting | undefined> => {
    if (outcome !== 'pending') return undefined;
    phase ??= (await overviewOperations(context).overview()).phase;
    const own = place && (await inCampaign(context, place, phase));
    if (own) return own;
    if (stopsEverything(phase)) return held(phase);
    if (attempts > 0) return { kind: 'retrying', why: 'It has been tried, and will be tried again.' };
    return { kind: 'queued', why: 'It is waiting for its turn, or is on its way.' };
  };
}

export type WaitingReader = ReturnType<typeof waitingReader>;
