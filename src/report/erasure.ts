import type { Erasure } from '../contract/erasure.js';
import { counted } from '../text/numbers.js';

/** What an erasure finds, in the same words for a terminal and for the dashboard. It leaves out what there is none of. */
export function erasureLines(erasure: Erasure): string[] {
  const { unknown, devices, campaigns, savedAudiences, singleSends, pending, deadTokens, optOuts, otherUsers } =
    erasure;
  const lines: [number, string][] = [
    [devices, counted(devices, 'device')],
    [campaigns, `Rows in ${counted(campaigns, 'campaign')}`],
    [
      savedAudiences.length,
      `Rows in ${counted(savedAudiences.length, 'saved audience')}: ${savedAudiences.join(', ')}`,
    ],
    [singleSends, counted(singleSends, 'single send')],
    [pending, `${counted(pending, 'pending message')}, which erasing cancels`],
    [deadTokens, counted(deadTokens, 'dead token')],
    [optOuts, `${counted(optOuts, 'opt-out')}, which will go on working as a hash`],
    [otherUsers, `${counted(otherUsers, 'other user id')} on these devices, whose other devices stay`],
    [unknown, `Nothing under ${counted(unknown, 'name')}`],
  ];
  return lines.flatMap(([count, line]) => (count > 0 ? line : []));
}
