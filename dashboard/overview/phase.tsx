import type { Overview, Phase } from '../../src/contract/overview.js';
import { formatClockTime, plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { useCommand } from '../hooks.js';
import { IfAllowed } from '../session.js';
import { Button, Feedback } from '../ui/forms.js';
import type { Tone } from '../ui/parts.js';
import { fromNow } from '../ui/times.js';

export const phaseLooks: Record<Phase['kind'], [name: string, tone: Tone]> = {
  stopped: ['No worker', 'warn'],
  halted: ['Halted', 'bad'],
  paused: ['All paused', 'warn'],
  unreachable: ['FCM unreachable', 'bad'],
  'quota-hold': ['Quota used up', 'warn'],
  outage: ['FCM outage', 'bad'],
  idle: ['Idle', 'muted'],
  quiet: ['Quiet window', 'info'],
  blackout: ['Blackout', 'info'],
  waiting: ['Waiting', 'info'],
  slowed: ['Slowed', 'warn'],
  capped: ['Paced', 'good'],
  ramping: ['Ramping up', 'good'],
  'sharing-quota': ['Sharing the quota', 'warn'],
  'full-rate': ['Full rate', 'good'],
  'keeping-up': ['Keeping up', 'good'],
};

/** Whether campaigns are held or slowed, which their list must say too. */
export const holdsCampaigns = ({ kind }: Phase) => ['quiet', 'blackout', 'slowed', 'sharing-quota'].includes(kind);

export function whyOf({ phase: { why, untilMs }, nowMs }: Overview): string {
  if (untilMs === undefined) return plain(why);
  const until = formatClockTime(untilMs, { nowMs, seconds: true });
  return `${plain(why)} Until ${until}, ${fromNow(Math.max(untilMs, nowMs), nowMs)}.`;
}

/** Why the rate is what it is, and the switch that stops everything. */
export function PhaseBanner({ overview }: { overview: Overview }) {
  const { kind, pausedRows } = overview.phase;
  const [name, tone] = pausedRows ? ['Waiting for a person', 'warn'] : phaseLooks[kind];
  return (
    <section class={`banner ${tone}`} aria-label="Status">
      <div>
        <strong role="status">{name}</strong>
        <p>{whyOf(overview)}</p>
      </div>
      <IfAllowed to="setControls">
        <PauseEverything paused={overview.controls.paused} />
      </IfAllowed>
    </section>
  );
}

function PauseEverything({ paused }: { paused: boolean }) {
  const api = useApi();
  const action = useCommand();
  return (
    <>
      <Button
        tone={paused ? 'primary' : undefined}
        busy={action.busy}
        onClick={() => action.run(() => api.call.setControls({ paused: !paused }))}
      >
        {paused ? 'Resume everything' : 'Pause everything'}
      </Button>
      <Feedback of={action} />
    </>
  );
}
