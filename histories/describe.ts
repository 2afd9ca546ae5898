// A history and what came of it, for a person.
import { inspect } from 'node:util';
import type { History } from './history.js';
import { kindOf } from './judge/answers.js';
import type { Request } from './judge/evidence.js';
import { withoutPadding } from './people.js';
import type { Stage } from './stage.js';

const maxRequestsShown = 30;

const inline = (value: object) => inspect(value, { breakLength: Number.POSITIVE_INFINITY, compact: true, depth: 4 });
const seconds = (ms: number) => `${(ms / 1000).toFixed(3)} s`.padStart(13);

function requestLine(request: Request): string {
  const { process, message, target, route, ...answer } = request;
  const delivered = answer.delivered ? ', delivered' : '';
  const onRoute = route === 'new' ? ' on the new route' : '';
  return `process ${process} sends ${message}${request.version ? ` ${request.version}` : ''} to ${target}${onRoute}: ${answer.status || 'no answer'} (${kindOf(request)}${delivered}) after ${Math.round(answer.answeredAtMs - answer.atMs)} ms`;
}

/** With `everyRequest`, the account has all of FCM's ledger. Otherwise it has the requests that the violation is about. */
export function describe({ setup, steps }: History, stage: Stage, everyRequest: boolean): string {
  const { violation, evidence, clock } = stage;
  const relevant = everyRequest
    ? evidence.requests
    : (violation?.requests ?? evidence.requests).slice(-maxRequestsShown);
  const account = [...stage.notes, ...relevant.map((request) => ({ atMs: request.atMs, text: requestLine(request) }))];
  const relative = (text: string) => text.replace(/@(\d{13})(\.\d+)?/g, (_, ms) => seconds(ms - clock.startMs).trim());
  const lines = [
    ...(violation ? [`Broken: ${violation.promise}`, `  ${relative(violation.detail)}`] : ['It holds.']),
    `Setup: ${inline(setup)}`,
    'Steps:',
    ...steps.map(({ atMs, do: name, ...args }) => `${seconds(atMs)}  ${name} ${inline(args)}`),
    'What happened:',
    ...account
      .sort((a, b) => a.atMs - b.atMs)
      .filter(({ text }, index, all) => text !== all[index - 1]?.text)
      .map(({ atMs, text }) => `${seconds(atMs - clock.startMs)}  ${text}`),
  ];
  return withoutPadding(lines.join('\n'));
}
