import { describe, test } from 'vitest';
import { rigFor, send } from './rig.js';

describe.concurrent('running it day to day', () => {
  test('a send that has exited is in the usage and the audit log, and can be deleted but not sent again', async (context) => {
    const { expect } = context;
    const { run, look, read, emulator } = await rigFor(context);
    expect((await run(`${send} --id sale --keep-results 7d`)).code).toBe(0);
    expect((await look('usage --days 2 --report usage.html --json')).json).toMatchObject({
      requests: 20,
      conditionsMet: false,
    });
    expect(read('usage.html')).toMatch(/FCM usage of demo-project.*<svg/s);
    expect((await look('delete sale')).stdout).toBe('Deleted sale, with 20 recipients. Its id stays taken.\n');
    expect((await run(`${send} --id sale`)).code).toBe(2);
    expect(emulator.ledger.requests).toBe(20);
    // A time that is given to one campaign is not the project's, so there is no entry for it.
    const { entries } = (await look('audit --json')).json;
    expect(entries.map(({ action, subject }) => `${action} ${subject}`)).toEqual([
      'deleteCampaign sale',
      'launch sale',
    ]);
  });

  test("a key that is made before the store has a project reads a worker's metrics until it is revoked", async (context) => {
    const { expect } = context;
    const { start, look } = await rigFor(context);
    const key = (await look('keys add prometheus --scope metrics')).stdout.trim();
    const worker = start('worker --port 0');
    const [url] = await worker.printed(/http:\/\/127\.0\.0\.1:\d+(?=\. \/metrics)/);
    const get = (path, bearer = 'wrong') => fetch(url + path, { headers: { authorization: `Bearer ${bearer}` } });
    const statuses = await Promise.all(
      ['/healthz', '/readyz', '/metrics', '/api/overview'].map(async (path) => (await get(path)).status),
    );
    expect(statuses).toEqual([200, 200, 401, 400]);
    expect(await (await get('/metrics', key)).text()).toContain('pushpace_store_up{project="demo-project"} 1');
    expect((await look('keys list')).stdout).toMatch(/prometheus +metrics +all/);
    await look('keys revoke prometheus');
    await expect.poll(async () => (await get('/metrics', key)).status).toBe(401);
    expect((await worker.stop()).code).toBe(0);
  });
});
