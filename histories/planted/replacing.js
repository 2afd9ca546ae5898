const newer = 'src/store/replace/newer.ts';

export const replacingFaults = {
  'newer-campaign-supersedes-nothing': { file: newer, find: 'rival.original > original', put: 'false' },
  'newer-campaign-supersedes-every-device': {
    file: newer,
    find: 'addresses.map(Boolean)',
    put: 'addresses.map(() => true)',
  },
  'later-single-supersedes-no-campaign': { file: newer, find: 'if (since.length === 0) return [];', put: 'return [];' },
  'stated-tags-drop-nothing': {
    file: newer,
    find: 'endings[result.slot] = reached',
    put: 'endings[result.slot] = missed',
  },
};
