// The product makes ids and salts with node:crypto, and yields to the event loop in long jobs. While a history plays,
// these follow its seed and its clock, so that it replays exactly.
import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import { Dice } from './dice.js';

/** Returns a function that puts the real ones back. */
export function makeDeterministic(seed: number, now: () => number): () => void {
  const dice = new Dice(seed ^ 0x5eed);
  const randomBytes = (size: number) => Buffer.from(Array.from({ length: size }, () => dice.between(0, 255)));
  const randomUUID = () =>
    randomBytes(16)
      .toString('hex')
      .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  const restorers = [
    replace(crypto, 'randomBytes', randomBytes),
    replace(crypto, 'randomUUID', randomUUID),
    replace(timers, 'setImmediate', async () => {}),
    replace(Math, 'random', dice.random),
    replace(Date, 'now', now),
  ];
  syncBuiltinESMExports();
  return () => {
    for (const restore of restorers) restore();
    syncBuiltinESMExports();
  };
}

function replace<T extends object>(owner: T, name: keyof T, standIn: unknown): () => void {
  const real = owner[name];
  Object.assign(owner, { [name]: standIn });
  return () => Object.assign(owner, { [name]: real });
}
