export const interfaceFaults = {
  'send-exits-0-with-expired-rows': {
    file: 'src/cli/campaign/run.ts',
    find: ' || troubled.some((name) => status[name] > 0);',
    put: ';',
  },
  'possible-change-is-called-refused': {
    file: 'src/client/changes.ts',
    find: 'if (isRefusal(error)) throw error;',
    put: 'throw error;',
  },
  'cli-drops-an-opt-outs-category': {
    file: 'src/cli/commands/suppress.ts',
    find: 'namesPerCall), { category }];',
    put: 'namesPerCall), {}];',
  },
  'endpoint-drops-at-most-once': {
    file: 'src/server/compatible/option-headers.ts',
    find: 'if (!option) continue;',
    put: "if (!option || option.name === 'atMostOnce') continue;",
  },
  'expired-key-still-works': {
    file: 'src/server/access/keys.ts',
    find: 'if (hasExpired(named)) throw',
    put: 'if (false) throw',
  },
  'library-drops-replace-sent': {
    file: 'src/library/campaign.ts',
    find: 'await client.amend(this.id, message, options)',
    put: 'await client.amend(this.id, message, {})',
  },
  'key-ignores-target': {
    file: 'src/service/singles/rows.ts',
    find: `\${kind} \${target} \${content}`,
    put: `\${kind} \${content}`,
  },
  'no-webhook-for-cancelled-single': {
    file: 'src/store/singles/events.ts',
    find: "outcome === 'accepted' || outcome === 'pending'",
    put: "outcome === 'accepted' || outcome === 'cancelled' || outcome === 'pending'",
  },
  'exit-zero-with-unknown': {
    file: 'src/cli/campaign/run.ts',
    find: "['failed', 'expired', 'unknown'] as const",
    put: "['failed', 'expired'] as const",
  },
  'library-cancel-drops-options': {
    file: 'src/library/campaign.ts',
    find: 'client.cancel(this.id, options)',
    put: 'client.cancel(this.id)',
  },
  'signal-cancels-resumed-campaign': {
    file: 'src/library/sender.ts',
    find: 'if (signal && !resumed) this.#cancelOnAbort(campaign, signal);',
    put: 'if (signal) this.#cancelOnAbort(campaign, signal);',
  },
  'cli-amend-drops-if-version': {
    file: 'src/cli/commands/amend.ts',
    find: 'ifVersion: flags.ifVersion ?? version };',
    put: 'ifVersion: version };',
  },
  'compatible-skipped-is-502': {
    file: 'src/server/compatible/fcm-replies.ts',
    find: "if (outcome === 'cancelled' || outcome === 'skipped') return",
    put: "if (outcome === 'cancelled') return",
  },
  'dry-single-uses-its-keys': {
    file: 'src/service/singles/rows.ts',
    find: '  if (dryRun) return single;\n',
    put: '',
  },
};
