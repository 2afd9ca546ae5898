// A campaign through faults to an emulator in this process. It reads none of the user's settings, keys or stores.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { resolveSettings, type Settings } from '../../contract/settings.js';
import { optional, wholeNumberIn } from '../../contract/values.js';
import type { Emulator } from '../../emulator/index.js';
import { formatCount } from '../../report/format.js';
import { showProgress } from '../campaign/progress.js';
import { toSend } from '../open-client.js';
import { exitOnSignal } from '../signals.js';
import { exitCodes, print, say } from '../terminal/output.js';
import { briefOf, factLines, planFacts, statusLines } from '../terminal/words.js';

const quotaPerMinute = 120_000;
/** Over before the first retry is due, so that no recipient fails twice and the demo's length is bounded. */
const faultsUntilMs = 9000;
const cutAtMs = 6000;

export function register(program: Command): void {
  program
    .command('demo')
    .description('send a made-up campaign through faults to a local emulator; needs no Google account')
    .option('--recipients <n>', 'size of the campaign, up to 50000', '20000')
    .option('--serve', 'show the dashboard, with traffic that goes on until Ctrl-C')
    .option('--port <n>', "the dashboard's port; 0 takes a free one", '8080')
    .action(demo);
}

async function demo(flags: { recipients: string; serve?: boolean; port: string }): Promise<void> {
  const recipients = optional('--recipients', flags.recipients, wholeNumberIn(1, 50_000)) ?? 0;
  const port = optional('--port', flags.port, wholeNumberIn(0, 65_535)) ?? 0;
  exitOnSignal();
  const folder = mkdtempSync(join(tmpdir(), 'pushpace-demo-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const { startEmulator, makeTokens } = await import('../../emulator/index.js');
  const emulator = await startEmulator({
    quotaPerMinute,
    latencyMs: [30, 90],
    dead: 0.03,
    malformed: 0.005,
    goawayEvery: 4000,
    ledger: flags.serve ? 'counts' : 'targets',
    faults: [{ answer: 'internal', probability: 0.02, untilMs: flags.serve ? undefined : faultsUntilMs }],
  });
  try {
    const settings = resolveSettings({
      options: {
        endpoint: emulator.url,
        store: join(folder, 'demo.db'),
        quotaPerMinute,
        ramp: '10s',
        quietWindows: false,
      },
    });
    const tokens = makeTokens(recipients);
    if (flags.serve)
      await (await import('./demo-serve.js')).serveDemo(settings, port, { ...requestFor(tokens), tokens });
    else await sendDemo(settings, emulator, tokens);
  } finally {
    await emulator.close();
  }
}

function requestFor(tokens: string[]) {
  const cities = ['Lisbon', 'Nairobi', 'Osaka', 'Quito'];
  const rows = tokens.map((token, index) => ({ token, city: cities[index % cities.length] }));
  return {
    message: { notification: { title: 'Good evening, {{ city }}', body: 'The final starts in ten minutes.' } },
    // As in a real export, some rows are repeats and some are no token at all.
    to: { rows: [...rows, ...rows.slice(0, 25), { token: 'NULL', city: 'Lisbon' }] },
  };
}

async function sendDemo(settings: Settings, emulator: Emulator, tokens: string[]): Promise<void> {
  say(
    'Sending to a local FCM emulator that answers 2% of early requests with a 500, retires connections,',
    'cuts them all once, and knows 3.5% of the tokens to be dead. To keep this short, the ramp is 10 s and',
    'quiet windows are off. Retries wait their real 10 s or more.',
    '',
  );
  const service = await toSend({ settings });
  try {
    const { draft, plan } = await service.prepare({ id: 'demo', ...requestFor(tokens) });
    say(...factLines(planFacts(plan)));
    const { status: first } = await service.launch(draft);
    await service.start({ only: first.id });
    setTimeout(() => emulator.cutConnections(), cutAtMs).unref();
    const status = await service.wait(first.id).finally(showProgress(service, first));

    const { ledger } = emulator;
    const live = tokens.filter((token) => emulator.isLive(token));
    const lost = live.filter((token) => ledger.deliveriesTo(token) === 0).length;
    const summary = emulator.summary();
    const answers = Object.entries(summary.byStatus).map(([code, count]) => `${formatCount(count)} × ${code}`);
    print(
      { ...briefOf(status), maybeSent: status.maybeSent, lost, emulator: summary },
      '',
      ...statusLines(status),
      '',
      "The emulator's own ledger",
      ...factLines([
        ['Requests', `${formatCount(summary.requests)}: ${answers.join(', ')}`],
        [
          'Reached',
          `${formatCount(live.length - lost)} of ${formatCount(live.length)} live devices, ${formatCount(lost)} lost`,
        ],
        [
          'Twice',
          `${formatCount(summary.duplicates ?? 0)}, whose answer was cut off; the second replaces the first on screen`,
        ],
        [
          'Peak',
          `${formatCount(summary.peakPerSecond)} in a second, with ${formatCount(ledger.count(429))} refused for the quota`,
        ],
      ]),
    );
    process.exitCode = lost === 0 && status.state === 'finished' ? exitCodes.finished : exitCodes.incomplete;
  } finally {
    await service.close();
  }
}
