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

test("a campaign's rate reaches its correction", async (context) => {
  const { service, clock, correction } = await correcting(context);
  await service.setRate('Typo', null);
  await clock.advance(1500);
  expect(await service.status(correction)).toMatchObject({ state: 'finished', rate: undefined });
  expect(await service.audit({ subject: correction })).toContainEqual(expect.objectContaining({ action: 'setRate' }));
});

test('a cancel says which corrections it stopped, or lets them finish', async (context) => {
  const { service, amend, finish, stories, correction, clock } = await correcting(context);
  const { pending } = await service.status(correction);
  expect((await service.cancel('Typo')).stoppedCorrections).toEqual([{ id: correction, uncorrected: pending }]);
  await finish(correction);
  const rest = await amend('Typo', saying('Fixed'));
  await clock.advance(1000);
  expect((await service.cancel('Typo', { keepCorrections: true })).stoppedCorrections).toBeUndefined();
  expect(await finish(rest.correction.id)).toMatchObject({ state: 'finished' });
  expect(stories(readers)).toEqual(['Typo,Fixed']);
});

test('an amendment that was made from an earlier version is refused, unless it is a repeat', async (context) => {
  const { service, amend } = await correcting(context);
  const fromFirst = { replaceSent: true, ifVersion: 0 };
  await expect(amend('Typo', saying('Mine'), fromFirst)).rejects.toMatchObject({ code: 'conflict' });
  await amend('Typo', saying('Fixed'), fromFirst);
  expect(await service.campaignMessage('Typo')).toMatchObject({ version: 1, message: saying('Fixed') });
  const { version } = await service.planAmendment('Typo', saying('Mine'), { replaceSent: true });
  await amend('Typo', saying('Mine'), { replaceSent: true, ifVersion: version });
});
