// A campaign's progress: redrawn in place on a terminal, and a plain line every few seconds elsewhere.

import { setTimeout as sleep } from 'node:timers/promises';
import { styleText } from 'node:util';
import type { CampaignStatus } from '../../contract/campaigns.js';
import type { Overview, Phase } from '../../contract/overview.js';
import { formatCount, formatDuration, formatRate, plain } from '../../report/format.js';
import type { ServiceClient } from '../open-client.js';
import { say } from '../terminal/output.js';
import { inFlags } from '../terminal/vocabulary.js';
import { countWords, phaseWords } from '../terminal/words.js';

const redrawMs = 500;
const lineMs = 3000;
/** A log gets a line this often while nothing changes, as through a night. */
const stillLineMs = 60_000;
const rateSpanMs = 2000;
const barWidth = 30;
const selfEvident: Phase['kind'][] = ['ramping', 'full-rate', 'keeping-up', 'capped', 'idle', 'waiting'];

interface Reading {
  status: CampaignStatus;
  overview: Overview;
  perSecond: number;
}

function describe({ status, overview, perSecond }: Reading) {
  const all = status.total - status.skipped;
  const leftMs = status.expectedEndMs ? Math.max(0, status.expectedEndMs - overview.nowMs) : undefined;
  const share = (all - status.pending) / Math.max(1, all);
  const timeLeft = leftMs === undefined ? [] : [`${formatDuration(Math.ceil(leftMs / 1000) * 1000)} left`];
  return {
    share,
    done: `${Math.floor(share * 100)}%  ${formatCount(all - status.pending)} of ${formatCount(all)}`,
    pace: [formatRate(perSecond), phaseWords(overview.phase), ...timeLeft],
    counts: countWords({ ...status, pending: 0 }),
    why: selfEvident.includes(overview.phase.kind) ? [] : [plain(inFlags(overview.phase.why))],
  };
}

function frameOf({ share, done, pace, counts, why }: ReturnType<typeof describe>): string {
  const tint = (style: 'green' | 'dim', text: string) => (process.stderr.hasColors() ? styleText(style, text) : text);
  const filled = Math.floor(share * barWidth);
  return [
    '',
    `  ${tint('green', '█'.repeat(filled))}${tint('dim', '░'.repeat(barWidth - filled))}  ${done}`,
    `  ${pace.join(' · ')}`,
    `  ${counts}`,
    ...why.map((text) => `  ${tint('dim', text)}`),
  ].join('\n');
}

/** Returns a function that takes the display down. */
export function showProgress(client: ServiceClient, first: CampaignStatus): () => void {
  const live = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const ending = new AbortController();
  const history = [{ atMs: performance.now(), pending: first.pending }];
  let draw: ReturnType<typeof import('log-update').createLogUpdate> | undefined;
  let last = { text: '', atMs: 0 };

  async function update(): Promise<void> {
    if (live) draw ??= (await import('log-update')).createLogUpdate(process.stderr, { showCursor: true });
    const status = await client.status(first.id);
    const overview = await client.overview();
    const atMs = performance.now();
    if (ending.signal.aborted) return;
    while (history.length > 1 && atMs - (history[1]?.atMs ?? 0) >= rateSpanMs) history.shift();
    const before = history[0] ?? { atMs, pending: status.pending };
    history.push({ atMs, pending: status.pending });
    const words = describe({
      status,
      overview,
      perSecond: (1000 * (before.pending - status.pending)) / (atMs - before.atMs),
    });
    if (draw) return draw(frameOf(words));
    const text = `${status.pending} ${overview.phase.kind}`;
    if (text === last.text && atMs - last.atMs < stillLineMs) return;
    last = { text, atMs };
    say([words.done, ...words.pace, words.counts, ...words.why].join(' | '));
  }

  void (async () => {
    for (let waitMs = redrawMs * (live ? 1 : 3); !ending.signal.aborted; waitMs = live ? redrawMs : lineMs) {
      // Whoever waits for the campaign reports a store or server that fails. The display only misses a frame.
      await sleep(waitMs, undefined, { signal: ending.signal })
        .then(update)
        .catch(() => {});
    }
  })();

  return () => {
    if (!ending.signal.aborted) draw?.clear();
    ending.abort();
  };
}
