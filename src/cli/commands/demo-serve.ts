// `demo --serve`: the server and its dashboard, with campaigns and urgent messages that keep coming.
import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalClient } from '../../client/local.js';
import { checkSingle } from '../../client/singles.js';
import type { AudienceSource } from '../../contract/audiences.js';
import type { Settings } from '../../contract/settings.js';
import { nextSignal } from '../signals.js';
import { printJson, say } from '../terminal/output.js';

interface Traffic {
  message: unknown;
  to: AudienceSource;
  tokens: string[];
}

const campaignEveryMs = 20_000;
const urgentEveryMs = 100;
const audience = 'fans';
/** A demo left running for days ends here, and not with a full disk. */
const maxStoreGigabytes = 2;

async function sendCampaigns(service: LocalClient, { message, to }: Traffic, signal: AbortSignal): Promise<void> {
  await service.addAudience(audience, to);
  for (let round = 1; !signal.aborted; round++) {
    const spread = round % 3 === 0 ? '1m' : undefined;
    const { draft } = await service.prepare({ id: `demo-${round}`, message, to: { saved: audience }, spread });
    await service.launch(draft);
    await sleep(campaignEveryMs, undefined, { signal });
  }
}

async function sendCodes(service: LocalClient, { tokens }: Traffic, signal: AbortSignal): Promise<void> {
  for (let sent = 0; !signal.aborted; sent++) {
    const message = { token: tokens[sent % tokens.length], notification: { title: 'Your sign-in code' } };
    await service.submit([checkSingle(message, { priority: 'urgent' })]);
    await sleep(urgentEveryMs, undefined, { signal });
  }
}

export async function serveDemo(settings: Settings, port: number, traffic: Traffic): Promise<void> {
  const { startServer } = await import('../../server/index.js');
  const server = await startServer({ settings: { ...settings, maxStoreGigabytes }, port, logLevel: 'silent' });
  const ending = new AbortController();
  const stopped = nextSignal();
  const sending = server.services.flatMap((service) => [
    sendCampaigns(service, traffic, ending.signal),
    sendCodes(service, traffic, ending.signal),
  ]);
  try {
    printJson({ url: server.url, apiKey: server.apiKey });
    say(`The dashboard is at ${server.url}`, `Its key, made up for this demo, is ${server.apiKey}`, 'Ctrl-C stops it.');
    await Promise.race([stopped, ...sending]);
  } finally {
    ending.abort();
    await Promise.allSettled(sending);
    await server.close();
  }
}
