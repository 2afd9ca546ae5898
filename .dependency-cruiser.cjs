// What each folder of src/ may import. The files directly in src/ are leaves that any of them may use.
const mayImport = {
  message: [],
  policy: [],
  report: [],
  emulator: [],
  audience: ['message'],
  fcm: ['message', 'policy'],
  store: ['message', 'policy'],
  engine: ['store', 'fcm', 'message', 'policy'],
  sender: ['engine', 'store', 'fcm', 'audience', 'message', 'policy'],
  simulator: ['sender', 'engine', 'store', 'fcm', 'emulator', 'report', 'message', 'policy'],
  server: ['sender', 'report', 'audience', 'message', 'policy'],
  cli: ['server', 'simulator', 'sender', 'emulator', 'report', 'audience', 'message', 'policy'],
};

module.exports = {
  forbidden: [
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
    { name: 'leaves-stay-leaves', severity: 'error', from: { path: '^src/[^/]+$' }, to: { path: '^src/[^/]+/' } },
    ...Object.entries(mayImport).map(([folder, allowed]) => ({
      name: `${folder}-imports-one-way`,
      severity: 'error',
      from: { path: `^src/${folder}/` },
      to: { path: '^src/[^/]+/', pathNot: `^src/(${[folder, ...allowed].join('|')})/` },
    })),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
