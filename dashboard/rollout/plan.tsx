import type { RolloutPlan } from '../../src/contract/rollout-plan.js';
import { formatRate } from '../../src/report/format.js';
import { rolloutChart, rolloutTable } from '../../src/report/rollout.js';
import { Chart } from '../ui/chart.js';
import { Table } from '../ui/parts.js';

export const uses: Record<RolloutPlan['use'], string> = {
  grow: 'Growing traffic',
  move: 'Moving traffic to a new route',
  adopt: 'Adopting pushpace',
};

/** `step` is the current one, counted from 1. */
export function PlanView({ plan, step = 0 }: { plan: RolloutPlan; step?: number }) {
  const [series] = rolloutChart(plan).series;
  const points = series?.points ?? [];
  const { columns, rows } = rolloutTable(plan);
  // A step is three points: its start, the end of its rise and the end of its soak.
  const [from, , to] = step > 0 ? points.slice(3 * (step - 1)) : [];
  return (
    <>
      <Chart
        title="the planned traffic"
        elapsed
        format={formatRate}
        timesMs={points.map(([ms]) => ms)}
        lines={[
          {
            name: `${series?.name}, requests a second`,
            tone: 'info',
            style: 'area',
            values: points.map(([, rate]) => rate),
          },
        ]}
        bands={from && to && [{ label: 'Now', fromMs: from[0], toMs: to[0], tone: 'good' }]}
      />
      <Table
        narrow
        columns={columns}
        figuresFrom={1}
        rows={rows.map((cells, index) => ({ key: index, cells: [...cells], current: index + 1 === step }))}
      />
    </>
  );
}
