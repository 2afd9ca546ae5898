import type { Command } from 'commander';
import type { CampaignPlan } from '../../contract/drafts.js';
import { formatClockTime } from '../../report/format.js';
import type { Block, Chart, Page, Point } from '../../report/index.js';
import { zoneTableOf } from '../campaign/plan-reading.js';
import { addRequestOptions, inputFiles, type RequestFlags, requestOf } from '../campaign/request.js';
import { toLook, withClient } from '../open-client.js';
import { checkOutput, settingFiles, writeReport } from '../output-files.js';
import { addSettingsAndServer } from '../settings.js';
import { print } from '../terminal/output.js';
import { inFlags } from '../terminal/vocabulary.js';
import { counted, factLines, placeWords, planFacts, remarkLines, zoneLines } from '../terminal/words.js';

type Flags = RequestFlags & { report?: string };

export function register(program: Command): void {
  const command = program.command('plan').description('say what a send would do and when it would end; sends nothing');
  addRequestOptions(command).option('--report <file>', 'write the plan as a page: .html or .md');
  addSettingsAndServer(command).action(plan);
}

function chartOf({ curve, startMs, ceiling, peakRate }: CampaignPlan): Chart {
  return {
    title: 'Sending rate',
    unit: 'requests a second, from the start',
    series: [
      {
        name: 'Planned',
        style: 'step',
        points: [[0, 0], ...curve.map(([atMs, rate]): Point => [atMs - startMs, rate])],
      },
    ],
    // A ceiling far above the plan would flatten it.
    lines: peakRate > ceiling / 2 ? [{ label: 'Ceiling', value: ceiling }] : [],
  };
}

const hasCurve = ({ toSend, repeat, startMs, endMs }: CampaignPlan) => toSend > 0 && !repeat && endMs - startMs >= 1000;
const factsOf = (plan: CampaignPlan) => planFacts(plan).filter(([label]) => label !== 'Message');
const sampleOf = ({ sample }: CampaignPlan) => JSON.stringify(sample, null, 2);

function pageOf(plan: CampaignPlan): Page {
  const section = (text: string, shown: unknown, block: Block): Block[] =>
    shown ? [{ kind: 'heading', text }, block] : [];
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const zones = zoneTableOf(plan);
  return {
    title: `Campaign plan: ${counted(plan.toSend, 'recipient')}`,
    subtitle: `For ${placeWords(plan)}, as of ${formatClockTime(Date.now(), { nowMs: 0 })}. Times are in ${timeZone}.`,
    blocks: [
      { kind: 'table', columns: ['Item', 'Planned'], rows: factsOf(plan) },
      ...section('Warnings', plan.warnings.length, { kind: 'list', items: plan.warnings.map(inFlags) }),
      ...(zones ? section('Zones', true, { kind: 'table', ...zones }) : []),
      ...section('Rate', hasCurve(plan), { kind: 'chart', chart: chartOf(plan) }),
      ...section('Sample message', plan.sample, { kind: 'code', text: sampleOf(plan) }),
      ...section('Advice', plan.advice.length, { kind: 'list', items: plan.advice.map(inFlags) }),
    ],
  };
}

function plan(path: string | undefined, flags: Flags, command: Command): Promise<void> {
  // A saved audience or an earlier campaign is only of use where it is kept.
  const sameDestination = flags.audience === undefined && flags.fromCampaign === undefined;
  return withClient(command, toLook(undefined, { sameDestination, quiet: true }), async (client, loaded) => {
    const request = await requestOf(path, flags);
    if (flags.report)
      await checkOutput(flags.report, [...(await inputFiles(path, flags)), ...settingFiles(command, loaded)]);
    const plan = await client.plan(request);
    if (flags.report) await writeReport(flags.report, pageOf(plan));
    const { terminalChart } = await import('../../report/terminal.js');
    const width = Math.min(100, process.stdout.columns || 80);
    print(
      plan,
      ...factLines(factsOf(plan)),
      ...(await zoneLines(plan)),
      ...(plan.sample ? ['', 'Sample message', sampleOf(plan).replace(/^/gm, '  ')] : []),
      ...(hasCurve(plan) ? ['', terminalChart(chartOf(plan), { width })] : []),
      '',
      ...remarkLines(plan),
      'Nothing was sent.',
    );
  });
}
