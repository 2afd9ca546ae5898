// The store's operations, which must mean the same on every database. Each subject has a file in contract/. They run
// from this one, so that they share one PostgreSQL server.
import { describe } from 'vitest';
import { hasPgbouncer, hasPostgres, sharedPostgres } from '../support/postgres.js';
import { testAudiences } from './contract/audiences.js';
import { testChunks } from './contract/chunks.js';
import { testClosing } from './contract/closing.js';
import { testCommits } from './contract/commits.js';
import { testDeadTokens } from './contract/dead-tokens.js';
import { testLeases } from './contract/leases.js';
import { testRetention } from './contract/retention.js';
import { testSingles } from './contract/singles.js';
import { testWebhookOutbox } from './contract/webhook-outbox.js';
import { newFile, openStore } from './support.js';

const { server, newStore } = sharedPostgres();
const databases = [
  { name: 'SQLite', present: true, create: async (context) => newFile(context) },
  { name: 'PostgreSQL', present: hasPostgres(), create: newStore },
  {
    name: 'PostgreSQL behind pgbouncer',
    present: hasPgbouncer(),
    create: async () => (await server()).pooled(await newStore()),
  },
];

const subjects = {
  chunks: testChunks,
  leases: testLeases,
  commits: testCommits,
  singles: testSingles,
  'dead tokens': testDeadTokens,
  audiences: testAudiences,
  retention: testRetention,
  'webhook outbox': testWebhookOutbox,
  closing: testClosing,
};

for (const { name, present, create } of databases) {
  describe.skipIf(!present)(name, () => {
    const open = async (context) => openStore(context, await create(context));
    const openMany = async (context, count) => {
      const location = await create(context);
      return Promise.all(Array.from({ length: count }, () => openStore(context, location)));
    };
    for (const [subject, addTests] of Object.entries(subjects))
      describe(subject, () => addTests({ create, open, openMany }));
  });
}
