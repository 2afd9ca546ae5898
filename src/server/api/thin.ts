// The thin client's calls. Its messages are checked again here, since anyone with a send key can make these calls.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { checkSendOptions, toMulticast } from '../../client/singles.js';
import { invalid } from '../../contract/errors.js';
import type { Api } from '../../contract/rest/api.js';
import { maxSendsPerCall, type SendGroup } from '../../contract/rest/thin.js';
import type { NumberedRequest, SingleEvent } from '../../contract/singles.js';
import { optional } from '../../contract/values.js';
import { type Caller, targetRefusal } from '../access/keys.js';
import { limits } from '../limits.js';
import type { Project } from '../projects.js';

/** Checking a whole offer in one turn would hold up every other request. */
const checkedPerTurn = 500;

function parseContent(json: unknown): object {
  try {
    return JSON.parse(String(json));
  } catch {
    // The parser's own words would quote the message.
    throw invalid('must be JSON');
  }
}

function checkSize(groups: SendGroup[]): void {
  let sends = 0;
  let chars = 0;
  for (const { message, targets, numbers } of groups) {
    if (targets.length !== numbers.length) throw invalid('Each target needs one number');
    sends += targets.length;
    chars += message.length * targets.length;
  }
  if (sends > maxSendsPerCall || chars > limits.listBytes)
    throw invalid(`One call takes up to ${maxSendsPerCall} sends, with ${limits.listBytes} bytes of messages in all`);
}

async function requestsOf(groups: SendGroup[], { priority }: Caller): Promise<NumberedRequest[]> {
  const requests: NumberedRequest[] = [];
  for (const [place, { message, kind, options, retryWindowMs, targets, numbers }] of groups.entries()) {
    if (place > 0 && place % checkedPerTurn === 0) await nextTurn();
    const content = optional('message', message, parseContent) ?? {};
    const requestFor = toMulticast(content, { ...checkSendOptions({ priority, ...options }), retryWindowMs });
    for (const [index, target] of targets.entries())
      requests.push(Object.assign(requestFor(target, kind), { number: numbers[index] as number }));
  }
  return requests;
}

/** Those that the key may not send are refused alone, since a client offers its callers' sends together. */
function refusalsOf(groups: SendGroup[], caller: Caller): SingleEvent[] {
  return groups.flatMap(({ kind, numbers }): SingleEvent[] => {
    const message = targetRefusal(caller, kind)?.message;
    return message ? [{ type: 'singles-refused', numbers, error: { code: 'invalid-input', message } }] : [];
  });
}

export function thinApi({ service, monitor, thin }: Project, caller: Caller, countTaken: (messages: number) => void) {
  const hearsAll = caller.scope === 'admin';
  return {
    async senderStatus() {
      // The monitor's reading is up to a second old, and costs the store nothing however many clients start.
      const { project, destination, phase, nowMs } = monitor.latest ?? (await service.overview());
      return { project, destination, phase, nowMs };
    },
    async offerSends({ groups, ...call }) {
      checkSize(groups);
      const allowed = groups.filter(({ kind }) => !targetRefusal(caller, kind));
      const reply = await thin.offer({ ...call, hearsAll }, await requestsOf(allowed, caller));
      for (const event of reply.events) if (event.type === 'singles-stored') countTaken(event.numbers.length);
      return { ...reply, events: [...reply.events, ...refusalsOf(groups, caller)] };
    },
    pollEvents: (call) => thin.poll({ ...call, hearsAll }),
    withdrawSends: (ids) => service.withdraw(ids, 'withdrawn'),
  } satisfies Partial<Api>;
}
