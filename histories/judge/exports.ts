// A campaign's results say whose each row is, and read alike at any time and through any interface.
import type { Check } from './facts.js';
import { byTarget } from './lists.js';

export const resultsNameTheirPeople: Check = {
  promise: 'A result has the user id of its row',
  *breaches({ campaigns }) {
    for (const { status, results, listed } of campaigns)
      for (const { target, userId, erased } of results)
        if (erased ? userId !== undefined : listed.get(target)?.every((row) => row.userId !== userId))
          yield { detail: `${target} is ${userId ?? 'nobody'}'s in "${status.id}"` };
  },
};

export const exportsAgree: Check = {
  promise: 'An export has the rows that were asked for, with their results',
  *breaches({ evidence, campaigns }) {
    if (evidence.forgotten.length > 0) return;
    for (const { campaign, outcomes, call } of evidence.exports) {
      const { status, results = [] } = campaigns.find((one) => one.status.id === campaign) ?? {};
      if (!call.answer || !status || results.length === 0) continue;
      const asked = `the export of "${campaign}" at @${call.fromMs}`;
      const wanted = results.filter(({ outcome }) => outcomes?.some((one) => one === outcome) ?? true);
      const finals = byTarget(wanted);
      for (const { target, outcome, userId } of call.answer) {
        if (target === '' && wanted.some(({ erased }) => erased)) continue;
        const isSame = finals
          .get(target)
          ?.some((row) => (row.erased || row.userId === userId) && [row.outcome, 'pending'].includes(outcome));
        if (!isSame) yield { detail: `${asked} has ${target}, of ${userId}, as ${outcome}` };
      }
      const hadEnded = evidence.rests.some(
        ({ atMs, campaigns }) =>
          atMs <= call.fromMs && campaigns.some(({ id, pending }) => id === campaign && pending === 0),
      );
      if ((hadEnded || !outcomes) && call.answer.length !== wanted.length)
        yield { detail: `${asked} has ${call.answer.length} rows, and not ${wanted.length}` };
    }
  },
};
