export const readingFaults = {
  'result-has-the-first-version': {
    file: 'src/service/campaigns/results.ts',
    find: '(result.version ?? 0) : undefined',
    put: '0 : undefined',
  },
  'export-ignores-its-since': {
    file: 'src/service/singles/results.ts',
    find: 'readSettledSingles(scope, sinceMs)',
    put: 'readSettledSingles(scope, 0)',
  },
  'categories-lack-the-caps': { file: 'src/service/people/categories.ts', find: ' ...capped,', put: '' },
  'opt-out-plan-names-nobody': {
    file: 'src/service/people/unsure-ids.ts',
    find: "if (userIds.kind !== 'column') found",
    put: "if (userIds.kind === 'damaged') found",
  },
};
