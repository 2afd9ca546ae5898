export const pacingFaults = {
  'backoff-has-no-limit': {
    file: 'src/policy/retry.ts',
    find: '2 ** (failedAttempts - 1), maxBackoffMs)',
    put: '2 ** (failedAttempts - 1))',
  },
  'own-lifetime-is-ignored': {
    file: 'src/engine/claim/queued-row.ts',
    find: 'row.firstTriedAt + ownLifetimeMs, ',
    put: '',
  },
  'bulk-lane-starves': { file: 'src/policy/lanes.ts', find: 'rank: 3, minShare: 0.05', put: 'rank: 3, minShare: 0' },
  'project-fault-fails-rows': {
    file: 'src/engine/settle/answer-meanings.ts',
    find: "project: { row: 'requeue'",
    put: "project: { row: 'refuse'",
  },
  'route-share-is-inverted': { file: 'src/engine/send/routing.ts', find: 'if (!onNewPath(', put: 'if (onNewPath(' },
  'outage-is-not-noticed': {
    file: 'src/policy/route-rate.ts',
    find: 'if (throttle.outage) return',
    put: 'if (false) return',
  },
  'blackout-holds-every-lane': {
    file: 'src/engine/send/pacer.ts',
    find: 'lane === bulkLane ? blackoutAt(',
    put: 'lane > 0 ? blackoutAt(',
  },
  'blackout-only-own-worker': {
    file: 'src/engine/send/pacer.ts',
    find: '...grant.others.flatMap(({ report }) => report.blackouts),',
    put: '',
  },
  'retry-hour-runs-overnight': {
    file: 'src/engine/settle/settler.ts',
    find: 'if (fromMs < queued.retriesEndMs) queued.lengthenRetryWindow(morningMs - fromMs);',
    put: '',
  },
  'retry-hour-restarts': {
    file: 'src/engine/claim/queued-row.ts',
    find: 'if (row.firstTriedAt !== undefined) return;',
    put: '',
  },
  'urgent-single-waits-a-day': {
    file: 'src/service/singles/rows.ts',
    find: '(lane === urgentLane ? urgentWaitMs : usualWaitMs)',
    put: 'usualWaitMs',
  },
  'rollout-resume-skips-soak': {
    file: 'src/policy/rollout/machine.ts',
    find: 'position.step < 0 ? riseFrom(position, plan, false) : soakAt(position.step)',
    put: 'riseFrom(position, plan, false)',
  },
};
