import { lanes } from '../../contract/states.js';

/** Chunks that can be claimed and paced alike share a queue. */
export interface QueueKind {
  lane: number;
  retry: boolean;
  fanout: boolean;
}

/** A queue's number is stored. Each lane has four in a row: first tries and retries, and then the same for fan-outs. */
export const queuesPerLane = 4;
const fanoutBit = 2;
const retryBit = 1;
export const allQueues = Array.from({ length: lanes.length * queuesPerLane }, (_, queue) => queue);

export const queueOf = ({ lane, retry, fanout }: QueueKind) =>
  lane * queuesPerLane + (fanout ? fanoutBit : 0) + (retry ? retryBit : 0);

export const kindOfQueue = (queue: number): QueueKind => ({
  lane: Math.floor(queue / queuesPerLane),
  fanout: (queue & fanoutBit) !== 0,
  retry: (queue & retryBit) !== 0,
});
