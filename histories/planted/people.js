export const peopleFaults = {
  'exclusion-misses-an-installation-id': {
    file: 'src/service/audiences/rows/exclusions.ts',
    find: 'if (isTarget) this.#listed.addTarget(row.target);',
    put: "if (isTarget && row.kind !== 'fid') this.#listed.addTarget(row.target);",
  },
  'exclusion-misses-a-second-row': {
    file: 'src/service/audiences/rows/devices.ts',
    find: 'isListed || this.#excludedByUserId.hasAt(digests, device)',
    put: 'isListed',
  },
  'opt-out-misses-a-second-owner': {
    file: 'src/store/people/suppression-screen.ts',
    find: '[userId ?? [], otherUserIds]',
    put: '[userId ?? []]',
  },
  'bare-id-is-taken-for-the-user': {
    file: 'src/audience/columns/user-ids.ts',
    find: 'const byName = userIdColumns(names, targets);',
    put: "const byName = names.includes('id') ? ['id'] : userIdColumns(names, targets);",
  },
  'list-without-ids-ignores-opt-outs': {
    file: 'src/service/people/unsure-ids.ts',
    find: 'if (areUnsure(userIds) && ',
    put: "if (userIds.kind !== 'absent' && areUnsure(userIds) && ",
  },
  'excluded-campaign-forgets-who-is-pending': {
    file: 'src/service/audiences/loading/reached.ts',
    find: " || outcome === 'pending'",
    put: '',
  },
  'plan-of-a-saved-audience-skips-nobody': {
    file: 'src/service/audiences/loading/borrow.ts',
    find: 'const screen = await openScreen(scope, category);',
    put: 'const screen = undefined;',
  },
  'single-category-opt-out-missed': {
    file: 'src/engine/claim/suppressor.ts',
    find: '(campaign.spec ?? row).category;',
    put: 'campaign.spec?.category;',
  },
  'exclude-campaign-misses-maybe-sent': {
    file: 'src/service/audiences/loading/reached.ts',
    find: "outcome === 'pending' || maybeSent ? slot",
    put: "outcome === 'pending' ? slot",
  },
  'opt-in-misses-held-rows': {
    file: 'src/engine/claim/suppressor.ts',
    find: 'for (const queued of unsettled) queued.suppressed = suppressed.has(queued);',
    put: 'for (const queued of suppressed) queued.suppressed = true;',
  },
};
