export const wholeStoreFaults = {
  'copy-leaves-a-table-behind': {
    file: 'src/store/moving/rows.ts',
    find: "'moves', 'workers',",
    put: "'moves', 'workers', 'results',",
  },
  'restore-marks-nothing': { file: 'src/store/moving/restore.ts', find: 'due_at <= ', put: 'due_at > ' },
};
