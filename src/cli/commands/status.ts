import type { Command } from 'commander';
import { openInThisThread } from '../../client/local.js';
import type { CampaignStatus } from '../../contract/campaigns.js';
import type { Overview, WorkerView } from '../../contract/overview.js';
import { unfinishedStates } from '../../contract/states.js';
import { formatCount, formatDuration, formatPercent, formatRate } from '../../report/format.js';
import type { Table } from '../../report/index.js';
import { type ServiceClient, toLook, withClient } from '../open-client.js';
import { commandLine, type Loaded, storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { inFlags } from '../terminal/vocabulary.js';
import {
  clockTime,
  counted,
  countWords,
  type Fact,
  factLines,
  placeWords,
  reasonWords,
  statusLines,
  tableLines,
} from '../terminal/words.js';

const latestCount = 10;

export function register(program: Command): void {
  storeCommand(program, 'status', 'show a campaign, or the latest ones and the workers')
    .argument('[id]', 'a campaign')
    .action((id: string | undefined, _flags, command: Command) =>
      id === undefined
        ? withClient(command, toLook(undefined, { anyOfSeveral: true }), showAll)
        : withClient(command, toLook(id), (client) => showOne(client, id, command)),
    );
}

const whyWords = ({ phase }: Overview) =>
  `${inFlags(phase.why)}${phase.untilMs ? ` Until ${clockTime(phase.untilMs, true)}.` : ''}`;

function outlookFacts({ currentRate, expectedEndMs, endUnknown }: CampaignStatus, { nowMs, phase }: Overview): Fact[] {
  const facts: Fact[] = currentRate ? [['Own rate', formatRate(currentRate)]] : [];
  if (expectedEndMs) {
    const left = formatDuration(Math.max(1000, expectedEndMs - nowMs));
    facts.push(['Expected', `to end at ${clockTime(expectedEndMs, true)}, in ${left}`]);
  } else if (endUnknown) {
    facts.push(['Expected', `end unknown${endUnknown === phase.why ? '' : `. ${inFlags(endUnknown)}`}`]);
  }
  return facts;
}

function endWords({ state, expectedEndMs }: CampaignStatus): string {
  if (state !== 'running') return '-';
  return expectedEndMs ? clockTime(expectedEndMs) : 'unknown';
}

async function showOne(client: ServiceClient, id: string, command: Command): Promise<void> {
  const status = await client.status(id);
  const overview = await client.overview();
  const { project, destination, phase, sentPerSecond, workers } = overview;
  const running = status.state === 'running';
  const facts: Fact[] = [
    ['Project', placeWords(overview)],
    ['Lane', `${status.priority}${status.rate === undefined ? '' : `, at most ${formatRate(status.rate)}`}`],
    ['Planned', `${clockTime(status.startsAtMs, true)} to ${clockTime(status.plannedEndMs, true)}`],
    running ? ['Now', whyWords(overview)] : ['Last active', clockTime(status.activeAtMs, true)],
  ];
  if (status.category !== undefined) facts.push(['Category', status.category]);
  if (status.replaceKey !== undefined) facts.push(['Replace key', status.replaceKey]);
  if (running) facts.push(...outlookFacts(status, overview));
  if (running && workers.length > 0)
    facts.push(['Workers', `${workers.length}, sending ${formatRate(sentPerSecond)} in all`]);
  const stopped = running ? workers.length === 0 : status.state === 'paused' || status.state === 'halted';
  print(
    { ...status, project, destination, ...(running && { phase, sentPerSecond, workers }) },
    ...statusLines(status),
    '',
    ...factLines(facts),
    ...(status.approval ? ['', `A second person approves it with: ${commandLine(command, 'approve', id)}`] : []),
    ...(stopped ? ['', `Resume it with: ${commandLine(command, 'resume', id)}`] : []),
  );
}

function campaignTable(campaigns: CampaignStatus[]): Table {
  const anyRunning = campaigns.some(({ state }) => state === 'running');
  const outlookColumns = anyRunning ? ['Rate', 'Ends'] : [];
  return {
    columns: ['Campaign', 'State', 'Starts', 'Total', 'Accepted', 'Dead', 'Other', 'Pending', ...outlookColumns],
    rows: campaigns.map((campaign) => {
      const { id, state, startsAtMs, total, accepted, dead, pending, currentRate } = campaign;
      const other = total - accepted - dead - pending;
      const outlook = anyRunning ? [currentRate === undefined ? '-' : formatRate(currentRate), endWords(campaign)] : [];
      return [id, state, clockTime(startsAtMs), total, accepted, dead, other, pending, ...outlook];
    }),
  };
}

function workerTable({ workers, nowMs }: Overview): Table {
  return {
    columns: ['Worker', 'Region', 'Up', 'Share', 'Rate', 'State'],
    rows: workers.map(({ host, pid, region, startedAtMs, share, sentPerSecond, halt, unreachable }) => [
      `${host}:${pid}`,
      region ?? '-',
      formatDuration(nowMs - startedAtMs),
      formatPercent(share),
      formatRate(sentPerSecond),
      halt ? `halted: ${halt.reason}` : unreachable ? 'cannot reach FCM' : 'ok',
    ]),
  };
}

function regionsOf(workers: WorkerView[]) {
  return [...new Set(workers.flatMap(({ region }) => region ?? []))].map((region) => {
    const there = workers.filter((worker) => worker.region === region);
    return {
      region,
      workers: there.length,
      sentPerSecond: there.reduce((sum, worker) => sum + worker.sentPerSecond, 0),
    };
  });
}

async function describeProject(client: ServiceClient) {
  const overview = await client.overview();
  const latest = await client.campaigns({ limit: latestCount });
  // One scheduled long ago must not drop out of sight.
  const unfinished = await client.campaigns({ states: unfinishedStates });
  const campaigns = [...latest, ...unfinished.filter(({ id }) => !latest.some((shown) => shown.id === id))];
  const { sentPerSecond, ceiling, quotaPerMinute, backlog, singles, rollout, workers } = overview;
  const regions = regionsOf(workers);
  const facts: Fact[] = [
    ['Project', placeWords(overview)],
    ['Now', whyWords(overview)],
    ['Waiting', reasonWords(backlog)],
  ];
  if (workers.length > 0)
    facts.push([
      'Rate',
      `${formatRate(sentPerSecond)} from ${counted(workers.length, 'worker')}, under a ceiling of ${formatRate(ceiling)} (quota ${formatCount(quotaPerMinute)} a minute)`,
    ]);
  for (const { region, workers, sentPerSecond } of regions)
    facts.push(['Region', `${region}: ${formatRate(sentPerSecond)} from ${counted(workers, 'worker')}`]);
  if (singles.total > 0) facts.push(['Singles', countWords(singles)]);
  if (rollout) facts.push(['Rollout', rollout.description]);
  const lines = [
    ...factLines(facts),
    '',
    ...(await tableLines(campaignTable(campaigns), 'No campaigns yet.')),
    ...(workers.length > 0 ? ['', ...(await tableLines(workerTable(overview)))] : []),
  ];
  return { json: { ...overview, regions, campaigns }, lines };
}

/** Every project in the store that fits the settings, the last to be used first. */
async function showAll(client: ServiceClient, { settings }: Loaded): Promise<void> {
  const { json, lines } = await describeProject(client);
  const others = [];
  for (const { project, destination } of (await client.otherPlaces?.()) ?? []) {
    const other = await openInThisThread({ ...settings, projectId: project, destination }, { fromStore: {} });
    others.push(await describeProject(other).finally(() => other.close()));
  }
  print(
    others.length > 0 ? { ...json, others: others.map((other) => other.json) } : json,
    ...lines,
    ...others.flatMap((other) => ['', '', ...other.lines]),
  );
}
