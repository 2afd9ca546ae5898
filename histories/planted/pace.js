export const paceFaults = {
  'advance-from-a-pause-is-steeper': {
    file: 'src/policy/rollout/machine.ts',
    find: "position.phase === 'paused' ? position.was : position;",
    put: 'position;',
  },
  'rollout-counts-idle-time': {
    file: 'src/policy/rollout/machine.ts',
    find: 'running ? Math.max(0, gapMs) : 0',
    put: 'Math.max(0, gapMs)',
  },
  'urgent-takes-the-whole-limit': {
    file: 'src/engine/send/pacer.ts',
    find: 'rollout.ratePerSecond * maxUrgentShare',
    put: 'rollout.ratePerSecond',
  },
  'retry-leaves-its-region-early': {
    file: 'src/engine/send/routing.ts',
    find: '> emptyRegionWaitMs',
    put: '> 0',
  },
  'new-routes-refusal-is-final': {
    file: 'src/engine/send/routing.ts',
    find: '(this.#move?.share ?? 1) < 1',
    put: 'false',
  },
  'shortest-ramp-wins': {
    file: 'src/engine/lease/fleet-settings.ts',
    find: "'rampMs', Math.max",
    put: "'rampMs', Math.min",
  },
  'a-dip-restarts-the-ramp': {
    file: 'src/policy/route-rate.ts',
    find: 'if (nowMs - sinceMs < slackMs) return;',
    put: '',
  },
  'latency-cuts-nothing': {
    file: 'src/policy/throttle.ts',
    find: "? 'latency' : undefined",
    put: '? undefined : undefined',
  },
  'failing-campaign-is-not-isolated': {
    file: 'src/engine/send/pacer.ts',
    find: 'campaign.isolation?.isolated',
    put: 'false',
  },
  'priority-column-is-ignored-when-saved': {
    file: 'src/service/audiences/reader/saved-fields.ts',
    find: "if (priorityColumn) take('$priority', priorityColumn);",
    put: '',
  },
  'abandoned-campaign-is-sent': {
    file: 'src/service/campaigns/abandoned.ts',
    find: 'isOverdue && sendersOf(campaign, workers).length === 0',
    put: 'false',
  },
  'daily-job-skips-a-day': {
    file: 'src/policy/local-time.ts',
    find: 'hadDayBefore ? dailyGraceMs : graceMs',
    put: 'graceMs',
  },
};
