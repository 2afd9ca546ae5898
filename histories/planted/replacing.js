const newer = 'src/store/replace/newer.ts';

export const replacingFaults = {
  'newer-campaign-supersedes-nothing': { file: newer, find: 'rival.original > original', put: 'false' },
  'newer-campaign-supersedes-every-device': {
    file: newer,
    find: 'one && (starts.byBlock.get(one.block) ?? 0) <= reachedMs',
    put: 'true',
  },
  'later-single-supersedes-no-campaign': { file: newer, find: 'if (since.length === 0) return [];', put: 'return [];' },
  'stated-tags-drop-nothing': {
    file: newer,
    find: 'endings[result.slot] = reached',
    put: 'endings[result.slot] = missed',
  },
  'cancelled-schedule-still-supersedes': {
    file: 'src/store/replace/newer.ts',
    find: '{cancelledAt}, ',
    put: '{db.dialect.clock()}, ',
  },
  'correction-supersedes-newer-single': {
    file: 'src/store/replace/newer.ts',
    find: '(row.follows ?? 0) < rival.original,',
    put: '(row.follows ?? 0) < rival.campaign,',
  },
  'local-time-campaign-supersedes-at-launch': {
    file: 'src/store/replace/starts.ts',
    find: 'const times = at === undefined && !local ? [] :',
    put: 'const times = at === undefined ? [] :',
  },
};
