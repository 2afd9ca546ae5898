export const campaignFaults = {
  'rerun-needs-an-identical-list': {
    file: 'src/service/campaigns/reruns/rule.ts',
    find: 'if (isSameList || shared > maxTestDevices)',
    put: 'if (shared > 0 && shared === size && size === earlierSize)',
  },
  'rerun-lifts-a-pause': {
    file: 'src/service/campaigns/reruns/times.ts',
    find: "state === 'halted' || interrupted",
    put: "state === 'halted' || state === 'paused'",
  },
  'amendment-needs-no-approval': {
    file: 'src/service/amendments/index.ts',
    find: 'for (const one of amended) await holdIfLarge(trx, context, one);',
    put: '',
  },
  'audience-is-replaced-while-read': [
    {
      file: 'src/store/audiences/audiences.ts',
      find: ".where('read_until', '<=', scope.db.now())\n    .where(({ not",
      put: '.where(({ not',
    },
    {
      file: 'src/store/audiences/read-blocks.ts',
      find: "!(await query.where('touched_at', '>', 0).executeTakeFirst())",
      put: 'false',
    },
    { file: 'src/service/audiences/loading/serve-reader.ts', find: 'parts.length < blocks.length', put: 'false' },
  ],
  'event-is-queued-after-its-commit': [
    {
      file: 'src/store/migrations/format-2-campaign-events.ts',
      find: '(new.state <> old.state or not',
      put: "(old.state = 'finished' or new.state <> 'finished') and (old.state = 'finished' or new.state <> old.state or not",
    },
    {
      file: 'src/store/queue/commit.ts',
      find: '    return standings;\n  });',
      put: `    return standings;
        }).then(async (standings) => {
          for (const [campaign, { state }] of standings)
            if (state === 'finished') await db.write((trx) => addProgress(trx, scope, campaign, {}));
          return standings;
        });`,
    },
  ],
  'cancel-loses-maybe-sent': {
    file: 'src/store/campaigns/cancellation.ts',
    find: 'await resultsInDoubt(trx, doubtful)',
    put: 'new Map()',
  },
  'resume-revives-a-cancelled-campaign': {
    file: 'src/store/campaigns/controls.ts',
    find: "running: { state: 'running', from: [",
    put: "running: { state: 'running', from: ['cancelled', ",
  },
  'correction-misses-maybe-sent': {
    file: 'src/store/campaigns/corrections.ts',
    find: ' || result?.maybeSent',
    put: '',
  },
  'correction-loses-its-category': {
    file: 'src/service/amendments/correction.ts',
    find: 'spec: { ...spec,',
    put: 'spec: { ...spec, category: undefined,',
  },
  'zone-expiry-from-launch': {
    file: 'src/service/campaigns/schedule.ts',
    find: 'undefined : askedMs + expires;',
    put: 'undefined : fromMs + expires;',
  },
  'cancel-forgets-crashed-intents': {
    file: 'src/store/campaigns/cancellation.ts',
    find: 'const maybeSent = isIntended || row.maybeSent;',
    put: 'const maybeSent = row.maybeSent;',
  },
  'rerun-keeps-old-rate': {
    file: 'src/store/campaigns/controls.ts',
    find: 'rate ?? header.askedRate;',
    put: 'header.askedRate ?? rate;',
  },
  'correction-loses-rate': {
    file: 'src/service/amendments/correction.ts',
    find: 'rate: rate ?? undefined,\n      total,',
    put: 'total,',
  },
  'crashed-rows-take-new-version': {
    file: 'src/engine/claim/claimed-chunks.ts',
    find: 'queued.noteMaybeSent(route, chunk.version);',
    put: 'queued.noteMaybeSent(route, campaign.version);',
  },
  'ended-campaign-does-not-stop-correction': {
    file: 'src/service/campaigns/control.ts',
    find: "if (keepCorrections || to === 'interrupted' || (to === 'running' && !moved)) return;",
    put: "if (keepCorrections || to === 'interrupted' || !moved) return;",
  },
  'resend-ignores-first-at-most-once': {
    file: 'src/service/audiences/loading/resend.ts',
    find: ' && !spec.atMostOnce && !atMostOnce;',
    put: ' && !atMostOnce;',
  },
  'rerun-ignores-new-exclusion': {
    file: 'src/service/campaigns/reruns/compare.ts',
    find: "const reasons = hasSameFilters ? ['excluded'] : ['excluded', 'filtered'];",
    put: "if (hasSameFilters) return 0;\n  const reasons = ['excluded', 'filtered'];",
  },
  'approved-amendment-lifts-pause': {
    file: 'src/service/approvals/hold.ts',
    find: "const isPaused = before?.isPaused ?? state !== 'running';",
    put: "const isPaused = before?.isPaused ?? state === 'halted';",
  },
  'pause-does-not-take-over-interruption': {
    file: 'src/store/campaigns/controls.ts',
    find: "paused: { state: 'paused', from: ['running', 'paused', 'halted'] },",
    put: "paused: { state: 'paused', from: ['running', 'halted'] },",
  },
  'correction-takes-launch-rate': {
    file: 'src/service/amendments/correction.ts',
    find: 'correction: { of: id, blocks },\n      rate: rate ?? undefined,',
    put: 'correction: { of: id, blocks },\n      rate: header.askedRate,',
  },
};
