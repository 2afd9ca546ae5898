import type { OpenTransport, Trouble, Verdict } from './transport.js';

const probeTimeoutMs = 30_000;
const maxTries = 3;
const probeBody = JSON.stringify({ validate_only: true, message: { topic: 'pushpace-probe' } });

/**
 * Sends one request on a transport of its own, keeping the process alive until that is closed again.
 * @param body A whole request, which should set `validate_only`. By default one for a topic.
 */
export async function probe(
  open: OpenTransport,
  body = probeBody,
  timeoutMs = probeTimeoutMs,
): Promise<Verdict | Trouble> {
  let finish: (result: Verdict | Trouble) => void;
  const result = new Promise<Verdict | Trouble>((resolve) => {
    finish = resolve;
  });
  let tries = 0;
  let isInFlight = false;
  const send = () => {
    if (isInFlight || transport.free() === 0) return;
    isInFlight = true;
    transport.send({ firstId: tries++, bodies: [body], notAfter: Number.POSITIVE_INFINITY });
  };
  const transport = open({
    ready: send,
    trouble: (trouble) => trouble && finish(trouble),
    answers({ verdicts: [verdict = ''] }) {
      if (typeof verdict === 'string' || verdict.kind !== 'unsent' || tries >= maxTries) return finish(verdict);
      isInFlight = false;
      transport.want(1);
      send();
    },
  });
  const timer = setTimeout(() => {
    finish({ kind: 'unreachable', reason: 'TIMEOUT', detail: `No answer within ${timeoutMs / 1000} s` });
  }, timeoutMs);
  try {
    transport.want(1);
    send();
    return await result;
  } finally {
    await transport.close();
    clearTimeout(timer);
  }
}
