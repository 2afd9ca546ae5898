// A store may serve several projects. A command works on the one that fits its settings, and never picks among several.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serviceFor } from '../support/harness.js';
import { rigFor } from './rig.js';

async function storeWith(context, projects) {
  const rig = await rigFor(context, 1);
  const store = join(rig.cwd, 'store.db');
  const services = [];
  for (const projectId of projects)
    services.push((await serviceFor(context, rig.emulator, { store, projectId }, { start: false })).service);
  const optOuts = () => Promise.all(services.map(async (service) => (await service.suppressions()).total));
  return { ...rig, services, optOuts };
}

test('with two projects, a command lists them and changes nothing, and status shows both', async (context) => {
  const { look, run, optOuts } = await storeWith(context, ['shop', 'news']);
  for (const { code, stderr } of [await run('suppress add u1'), await look('dead export')])
    expect([code, stderr]).toEqual([2, expect.stringMatching(/news at .*, shop at .*--project/)]);
  expect((await look('suppress add u1 --project shop --destination x')).code).toBe(0);
  expect(await optOuts()).toEqual([0, 0]);
  const { project, others } = JSON.parse((await look('status --json')).stdout);
  expect([project, ...others.map((other) => other.project)]).toEqual(['shop', 'news', 'shop']);
});

test('a loopback endpoint does not make up a project beside a real one', async (context) => {
  const { look, run, services, optOuts, tokens } = await storeWith(context, ['shop']);
  const { draft } = await services[0].prepare({ id: 'sale', message: { data: { a: '1' } }, to: { rows: tokens } });
  await services[0].launch(draft);
  const added = await run('suppress add u1');
  expect([added.json, added.stderr]).toEqual([{ added: 1, unreachable: ['sale'] }, expect.stringContaining('"sale"')]);
  expect(await optOuts()).toEqual([1]);
  const elsewhere = await look('suppress add u1 --endpoint http://127.0.0.1:9');
  expect([elsewhere.code, elsewhere.stderr]).toEqual([2, expect.stringMatching(/serves shop at .*--project/)]);
});
