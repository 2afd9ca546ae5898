// The exit code of `pushpace send` is what a job runner acts on, so it must agree with what FCM got: see docs/cli.md.
import { kindOf, saysDead } from './answers.js';
import type { Exit } from './evidence.js';
import type { Campaign, Check, Facts } from './facts.js';
import { isSkippedAtReading } from './lists.js';
import type { Result } from './readings.js';

const troubled = ['failed', 'expired', 'unknown', 'cancelled'];

/** Such a row was not meant to go, so it is no trouble. */
const isSpared = ({ outcome, reason }: Result) =>
  outcome === 'skipped' || reason === 'superseded' || reason === 'erased';

/** A dead token or an erased row is skipped as the list is read if that is known by then, and otherwise in its turn. */
const maySkipAtReading = ({ outcome, reason }: Result) =>
  outcome === 'skipped' && reason !== 'suppressed' && reason !== 'capped';

/** A recipient for whom FCM had neither accepted the message nor called the token dead. */
function someoneUnreached({ results, launch }: Campaign, { atMs }: Exit, { evidence }: Facts): string | undefined {
  const reached = new Set(
    evidence.requests
      .filter((one) => one.message === launch.order.message && one.answeredAtMs <= atMs)
      .flatMap((one) => (kindOf(one) === 'accepted' || saysDead(one) ? one.target : [])),
  );
  return results.find((result) => !isSpared(result) && !reached.has(result.target))?.target;
}

function faultIn(exit: Exit, campaign: Campaign, facts: Facts): string | undefined {
  const { code, told, hasError, attends } = exit;
  const { status, results } = campaign;
  const hasEnded = told.state === 'finished' || told.state === 'cancelled';
  if (code === 2) return 'which says that nothing was sent';
  if (hasError) return code === 3 ? undefined : 'with an error';
  if (told.state === 'running' && !attends) return code === 0 ? undefined : 'having handed it over';
  if (!hasEnded) return code === 3 ? undefined : `while it was ${told.state}`;
  // What it was told may have been forgotten, and then done again.
  if (facts.evidence.forgotten.length > 0 || results.length === 0) return undefined;
  if (told.state !== status.state) return `calling it ${told.state}, and it is ${status.state}`;
  const isWanting =
    status.state === 'cancelled' ||
    results.every(isSkippedAtReading) ||
    results.some((result) => troubled.includes(result.outcome) && !isSpared(result));
  const codes = isWanting ? [1] : results.every(maySkipAtReading) ? [0, 1] : [0];
  if (!codes.includes(code)) return `for ${JSON.stringify(told)}`;
  const unreached = code === 0 ? someoneUnreached(campaign, exit, facts) : undefined;
  return unreached && `and ${unreached} had not been reached`;
}

export const exitCodesAreTrue: Check = {
  promise: "The exit code of a send agrees with FCM's ledger",
  *breaches(facts) {
    for (const exit of facts.evidence.exits) {
      const campaign = facts.campaigns.find(({ status }) => status.id === exit.campaign);
      const fault = campaign && faultIn(exit, campaign, facts);
      if (fault) yield { detail: `the send of "${exit.campaign}" exited ${exit.code} at @${exit.atMs}, ${fault}` };
    }
  },
};
