import type { WorkerView } from '../../src/contract/overview.js';
import { emptyHistogram, merge, percentile } from '../../src/policy/histogram.js';
import { formatDuration, formatRate, plain } from '../../src/report/format.js';
import { Badge, Card, Empty, Table } from '../ui/parts.js';
import { counted, sum } from '../ui/words.js';

/** The same columns for one worker and for all of them. */
function figuresOf(workers: WorkerView[]) {
  const total = (read: (worker: WorkerView) => number) => sum(workers.map(read));
  const p95Ms = percentile(workers.map(({ totals }) => totals.latency).reduce(merge, emptyHistogram()), 0.95);
  return [
    // Each worker takes its share at its own moment, so they add up to a little more or less than the whole.
    `${Math.min(100, Math.round(total(({ share }) => share) * 100))}%`,
    formatRate(total(({ sentPerSecond }) => sentPerSecond)),
    total(({ totals }) => totals.accepted),
    total(({ totals }) => totals.requests - totals.accepted),
    p95Ms > 0 ? formatDuration(p95Ms) : '-',
  ];
}

function Health({ worker, nowMs }: { worker: WorkerView; nowMs: number }) {
  const trouble = worker.halt?.detail ?? worker.unreachable;
  if (trouble === undefined)
    return (
      <Badge tone="good">
        Up {formatDuration(Math.max(1000, Math.round((nowMs - worker.startedAtMs) / 1000) * 1000))}
      </Badge>
    );
  return (
    <>
      <Badge tone="bad">{worker.halt ? 'Halted' : 'Cannot reach FCM'}</Badge>
      <p class="hint">{plain(trouble)}</p>
    </>
  );
}

export function Workers({ workers, nowMs }: { workers: WorkerView[]; nowMs: number }) {
  const regions = new Set(workers.flatMap(({ region }) => region ?? []));
  const nameOf = ({ region = '', host, pid }: WorkerView) => `${region} ${host} ${pid}`;
  return (
    <Card title="Workers" aside={<span class="hint">counts are since each started</span>}>
      {workers.length === 0 ? (
        <Empty>No worker is sending for this project.</Empty>
      ) : (
        <Table
          columns={['Worker', 'Region', 'Health', 'Share', 'Rate', 'Accepted', 'Errors', 'p95']}
          figuresFrom={3}
          rows={workers
            .toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)))
            .map((worker) => ({
              key: worker.id,
              cells: [
                <>
                  {plain(worker.host)} <span class="hint">{worker.self ? 'this server' : `pid ${worker.pid}`}</span>
                </>,
                plain(worker.region ?? '-'),
                <Health key="health" worker={worker} nowMs={nowMs} />,
                ...figuresOf([worker]),
              ],
            }))}
          total={
            workers.length > 1
              ? [
                  `Fleet of ${workers.length}`,
                  regions.size > 0 && counted(regions.size, 'region'),
                  '',
                  ...figuresOf(workers),
                ]
              : undefined
          }
        />
      )}
    </Card>
  );
}
