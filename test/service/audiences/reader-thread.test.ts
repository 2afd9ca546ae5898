// A large audience is read in a thread of its own, with the same result as in the service's.
import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { makeTokens } from '../../../src/emulator/index.js';
import { emulatorFor, serviceFor, tempFolder } from '../../support/harness.js';

const tokens = makeTokens(2500);
const message = { notification: { title: 'Hi {{ name }}' } };
const rows = [...tokens, tokens[0]].map((token, index) => ({ token, name: `n${index}` }));

async function rig(context, threads) {
  const emulator = await emulatorFor(context, { dead: [tokens[1]] });
  const path = join(tempFolder(context), 'people.csv');
  writeFileSync(path, `token,name\n${rows.map(({ token, name }) => `${token},${name}`).join('\n')}`);
  const readers = [];
  const note = (worker) => worker.once('exit', () => readers.push(worker));
  const sender = await serviceFor(context, emulator, { threads });
  await sender.run([tokens[1]]);
  process.on('worker', note);
  context.onTestFinished(() => void process.off('worker', note));
  return { ...sender, emulator, path, readers };
}

describe('the reader thread', () => {
  test('gives the plan that this thread gives, from every kind of source', async (context) => {
    const plansWith = async (threads) => {
      const { service, path, readers } = await rig(context, threads);
      await service.addAudience('all', { rows });
      const plans = [];
      for (const to of [
        { files: [path], names: ['p'] },
        { name: 'p', bytes: createReadStream(path) },
        { saved: 'all' },
      ]) {
        const { total, sendable, skipped, sample, largest } = await service.plan({ message, to });
        plans.push({ total, sendable, skipped, sample, largest });
      }
      return { plans, threadsUsed: readers.length };
    };
    const here = await plansWith(0);
    expect(here).toMatchObject({ threadsUsed: 0, plans: [{ sendable: 2499 }, { sendable: 2499 }, { sendable: 2499 }] });
    expect(await plansWith(1)).toEqual({ plans: here.plans, threadsUsed: 4 });
  });

  test('stores what is then sent, and passes on its own errors and those of the source', async (context) => {
    const { service, run, path, emulator } = await rig(context, 1);
    const failure = new Error('The cursor broke');
    function* broken() {
      yield* rows;
      throw failure;
    }
    await expect(service.prepare({ message, to: { rows: broken() } })).rejects.toBe(failure);
    await expect(service.prepare({ message, to: { files: [path] }, column: 'nope' })).rejects.toMatchObject({
      name: 'PushpaceError',
      code: 'invalid-input',
    });
    expect(await run({ files: [path] }, { message })).toMatchObject({ accepted: 2499, skipped: 2 });
    expect(emulator.ledger.deliveries).toBe(2499);
  });
});
