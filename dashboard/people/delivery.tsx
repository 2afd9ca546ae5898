import type { Delivery } from '../../src/contract/campaigns.js';
import { skipReasonWords } from '../../src/contract/skip-reasons.js';
import { formatDateTime, plain } from '../../src/report/format.js';
import { outcomeLooks } from '../campaigns/progress.js';
import { titled } from '../ui/words.js';

export const OutcomeKey = ({ outcome }: Pick<Delivery, 'outcome'>) => (
  <b class={`key dot ${outcomeLooks[outcome][0]}`}>{titled(outcome)}</b>
);

/** What is known of one message to one recipient, for `Facts`. */
export function deliveryFacts({
  outcome,
  reason = '',
  detail = '',
  sentAt,
  attempts,
  maybeSent,
  messageId = '',
  waiting,
}: Delivery) {
  const until = waiting?.untilMs ? ` It waits until ${formatDateTime(waiting.untilMs)}.` : '';
  return {
    Reason: plain(waiting ? waiting.why + until : outcome === 'skipped' ? titled(skipReasonWords(reason)) : reason),
    'Last answer': waiting && plain(reason),
    Detail: plain(detail),
    'Last tried': sentAt && formatDateTime(Date.parse(sentAt), { seconds: true }),
    Attempts: attempts > 0 && `${attempts}${maybeSent ? ', one with no clear answer' : ''}`,
    'Message id': plain(messageId),
  };
}
