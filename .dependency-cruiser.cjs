// What each folder of src/ may import. The files directly in src/ are leaves that any of them may use.
const rules = ['contract', 'message', 'policy'];
const mayImport = {
  contract: ['policy', 'message'],
  message: ['contract'],
  policy: ['contract'],
  report: ['contract'],
  emulator: ['contract'],
  audience: ['contract', 'message'],
  fcm: rules,
  store: rules,
  engine: ['store', 'fcm', ...rules],
  service: ['engine', 'store', 'fcm', 'audience', ...rules],
  client: ['service', 'engine', 'fcm', 'audience', ...rules],
  library: ['client', 'service', 'engine', ...rules],
  simulator: ['service', 'engine', 'store', 'fcm', 'emulator', 'report', ...rules],
  server: ['client', 'service', 'report', 'audience', ...rules],
  cli: ['server', 'simulator', 'client', 'service', 'emulator', 'report', 'audience', ...rules],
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
    {
      name: 'the-judge-knows-only-the-evidence',
      severity: 'error',
      from: { path: '^histories/judge/' },
      to: { pathNot: '^histories/judge/' },
    },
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
