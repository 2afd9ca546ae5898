import { expect, test } from 'vitest';
import { named } from '../engine/rig.js';
import { saying, screensFor } from './rig.js';

const readers = named('reader', 100);

/** Everyone has the typo, and its correction is a few seconds into its ten. */
async function correcting(context, { faults = [], ...options } = {}) {
  const rig = await screensFor(context);
  await rig.finish(await rig.send('Typo', readers, { rate: 10, ...options }));
  rig.setFaults(...faults);
  const { correction } = await rig.amend('Typo', saying('Fixed'));
  await rig.clock.advance(3000);
  rig.setFaults();
  return { ...rig, correction: correction.id };
}

const unclear = { answer: 'internal', targets: ['reader-1'] };

test('undoing a correction while it runs sends nobody the original twice', async (context) => {
  const { amend, finish, stories, correction, shown } = await correcting(context, {
    faults: [{ ...unclear, deliver: true }],
  });
  const undoing = await amend('Typo', saying('Typo'));
  for (const id of [correction, undoing.correction.id]) await finish(id);
  expect(stories(readers.toSpliced(1, 1))).toEqual(['Typo', 'Typo,Fixed,Typo']);
  // It may have got the correction.
  expect(shown('reader-1')).toEqual(['Typo', 'Typo']);
});

test('repeating a cancelled correction reaches those whose attempt got no clear answer', async (context) => {
  const { amend, finish, stories, correction, service } = await correcting(context, { faults: [unclear] });
  await service.cancel(correction);
  await finish(correction);
  await finish((await amend('Typo', saying('Fixed'))).correction.id);
  expect(stories(readers)).toEqual(['Typo,Fixed']);
});

test('a correction that goes at most once is not repeated for them', async (context) => {
  const { amend, finish, correction } = await correcting(context, { faults: [unclear], atMostOnce: true });
  await finish(correction);
  expect((await amend('Typo', saying('Fixed'))).correction).toBeUndefined();
});
