const sendLoop = 'src/engine/send/send-loop.ts';
const settler = 'src/engine/settle/settler.ts';
const claimedChunks = 'src/engine/claim/claimed-chunks.ts';
const pacer = 'src/engine/send/pacer.ts';

export const engineFaults = {
  'sends-past-its-lease': {
    file: 'src/engine/engine.ts',
    find: 'monotonicMs < pacer.notAfterMs && ',
    put: '',
  },
  'lease-end-leaves-chunks-held': [
    {
      file: 'src/store/fleet/workers.ts',
      find: '.set({ holder: null, rests_until:',
      put: '.set({ rests_until:',
    },
    {
      file: 'src/store/fleet/workers.ts',
      find: "await trx.updateTable('chunks').set({ holder: null }).where('holder', '=', worker).execute();",
      put: '',
    },
  ],
  'gap-in-commits-goes-unnoticed': [
    { file: 'src/store/fleet/workers.ts', find: 'stored >= confirmed && ', put: '' },
    { file: 'src/store/fleet/workers.ts', find: ".where('sequence', '>=', confirmed)", put: '' },
  ],
  'predecessors-intent-is-ignored': {
    file: claimedChunks,
    find: "route !== undefined && intents === 'inherited'",
    put: 'false',
  },
  'row-is-cleared-before-its-commit': {
    file: 'src/engine/sync/commit-buffer.ts',
    find: 'this.#changes.intents.push(queued);',
    put: "queued.moveTo('cleared');",
  },
  'script-abandons-its-rows': {
    file: 'src/service/index.ts',
    find: 'context.engine?.suspend()',
    put: 'undefined',
  },
  'admin-script-takes-campaigns': {
    file: 'src/service/index.ts',
    find: 'singlesOnly ? scope.singles : campaign?.id',
    put: 'campaign?.id',
  },
  'one-tokens-403-halts': {
    file: 'src/engine/send/channel.ts',
    find: 'this.#passOn(this.#suspects.screen(answers, this.#nextId));',
    put: `this.#passOn(this.#suspects.screen(answers, this.#nextId));
      if (this.#suspects.latest?.kind === 'project') this.#stop(this.#suspects.latest);`,
  },
  'routes-are-judged-together': {
    file: 'src/engine/lease/lease.ts',
    find: "routes.includes('old') ? samples :",
    put: "routes.includes('old') ? { old: mergeSamples(samples.old, samples.new), new: mergeSamples(samples.old, samples.new) } :",
  },
  'retry-after-is-ignored': {
    file: 'src/policy/retry.ts',
    find: 'Math.max(backoffMs, askedWaitMs(failure))',
    put: 'Math.max(backoffMs, askedWaitMs({ status: failure.status }))',
  },
  'at-most-once-row-is-retried': [
    { file: settler, find: 'if (campaign.atMostOnce(row))', put: 'if (false)' },
    { file: claimedChunks, find: 'row.maybeSent && campaign.atMostOnce(row)', put: 'false' },
  ],
  'retry-ignores-opt-outs': {
    file: 'src/engine/claim/suppressor.ts',
    find: '!campaign.isSingles || row.category !== undefined',
    put: '!row.attempts && (!campaign.isSingles || row.category !== undefined)',
  },
  'retry-ignores-night-hours': [
    { file: settler, find: 'campaign.nightEndsAtMs?.(row.zone, dueAtMs)', put: 'undefined' },
    {
      file: claimedChunks,
      find: 'campaign.nightEndsAtMs?.(',
      put: 'row.attempts ? undefined : campaign.nightEndsAtMs?.(',
    },
    {
      file: sendLoop,
      find: 'else if (morningMs !== undefined)',
      put: 'else if (morningMs !== undefined && !row.attempts)',
    },
  ],
  'retry-ignores-quiet-windows': {
    file: pacer,
    find: 'const quiet = lane === bulkLane',
    put: 'const quiet = !queue.retry && lane === bulkLane',
  },
  'ramp-is-not-restarted-after-a-pause': {
    file: 'src/policy/route-rate.ts',
    find: 'route.rate = Math.min(route.rate, route.slack.peak);',
    put: 'if (route.slack.peak > 0) route.rate = Math.min(route.rate, route.slack.peak);',
  },
  'blackouts-share-is-ignored': {
    file: pacer,
    find: 'grant.pace.ceiling * blackout.share',
    put: 'grant.pace.ceiling',
  },
  'dead-since-launch-still-sent': {
    file: claimedChunks,
    find: 'else if (isKnownDead(dead, row))',
    put: 'else if (campaign.isSingles && isKnownDead(dead, row))',
  },
  'crashed-batches-do-not-rest': {
    file: 'src/store/fleet/workers.ts',
    find: 'Math.ceil(lastWriteMs + minRetryDelayMs)',
    put: 'Math.ceil(lastWriteMs)',
  },
  'restored-single-loses-doubt': {
    file: 'src/store/singles/recovery.ts',
    find: 'row: { ...single.row, home: block, slot, maybeSent: true } });',
    put: 'row: { ...single.row, home: block, slot } });',
  },
};
