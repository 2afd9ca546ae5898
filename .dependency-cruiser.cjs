// What each folder of src/ may import, types included. Any of them may also use runtime/ and text/.
// Those two and contract/ are leaves, which import no other folder.
const rules = ['contract', 'message', 'policy'];
const mayImport = {
  message: ['contract'],
  policy: ['contract'],
  report: ['contract', 'policy'],
  emulator: ['contract'],
  audience: ['contract', 'message'],
  fcm: rules,
  store: rules,
  engine: ['store', 'fcm', ...rules],
  service: ['engine', 'store', 'fcm', 'audience', ...rules],
  client: ['service', 'fcm', 'audience', ...rules],
  library: ['client', ...rules],
  simulator: ['service', 'engine', 'store', 'fcm', 'emulator', 'report', ...rules],
  server: ['client', 'report', ...rules],
  cli: ['server', 'simulator', 'client', 'emulator', 'report', 'audience', ...rules],
};

// A campaign has queues, a queue has chunks and a chunk has rows, and each of them points back at what holds it.
const linkedBothWays = '^src/engine/claim/(active-campaign|local-queue|held-chunk|queued-row)\\.ts$';

module.exports = {
  forbidden: [
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
    {
      name: 'no-cycles-of-types',
      severity: 'error',
      from: { path: '^src/' },
      to: { circular: true, via: { pathNot: linkedBothWays } },
    },
    {
      name: 'leaves-stay-leaves',
      severity: 'error',
      from: { path: '^src/(contract|runtime|text)/' },
      to: { path: '^src/', pathNot: '^src/$1/' },
    },
    {
      name: 'the-judge-knows-only-the-evidence',
      severity: 'error',
      from: { path: '^histories/judge/' },
      to: { pathNot: '^histories/judge/' },
    },
    {
      name: 'the-model-knows-only-the-manual',
      severity: 'error',
      from: { path: '^histories/model/' },
      to: { pathNot: '^histories/(model|judge)/' },
    },
    {
      name: 'the-http-client-needs-only-the-contract',
      severity: 'error',
      from: { path: '^src/client/http/' },
      to: { path: '^src/', pathNot: '^src/(client/http/|contract/|runtime/waiting)', dynamic: false },
    },
    {
      name: 'the-http-client-loads-only-file-reading-later',
      severity: 'error',
      from: { path: '^src/client/http/' },
      to: { path: '^src/', pathNot: '^src/audience/', dynamic: true },
    },
    {
      name: 'the-client-takes-only-types-from-fcm',
      severity: 'error',
      from: { path: '^src/client/' },
      to: { path: '^src/fcm/', dependencyTypesNot: ['type-only'] },
    },
    ...Object.entries(mayImport).map(([folder, allowed]) => ({
      name: `${folder}-imports-one-way`,
      severity: 'error',
      from: { path: `^src/${folder}/` },
      to: { path: '^src/[^/]+/', pathNot: `^src/(${[folder, 'runtime', 'text', ...allowed].join('|')})/` },
    })),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
