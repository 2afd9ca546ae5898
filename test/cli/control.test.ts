import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { emulatorFor, lost, until } from '../support/harness.js';
import { rigFor, send } from './rig.js';

describe.concurrent('a campaign under way', () => {
  test('pauses on Ctrl-C, resumes only where it was going, and from two processes sends each once', async (context) => {
    const { expect } = context;
    const { emulator, tokens, start, run, look, records } = await rigFor(context, 900, { latencyMs: 50 });
    const sending = start(`${send} --rate 20 --results out.ndjson`);
    await until(() => emulator.ledger.requests > 5);
    const { code, json, stderr } = await sending.stop('SIGINT');
    expect([code, json.state, json.accepted]).toEqual([3, 'paused', emulator.ledger.requests]);
    expect(stderr).toContain(
      `pushpace resume ${json.id} --results out.ndjson --endpoint ${emulator.url} --store store.db`,
    );
    expect(records('out.ndjson').filter(({ outcome }) => outcome === 'pending')).toHaveLength(json.pending);

    const other = await emulatorFor(context);
    const elsewhere = await look(`resume ${json.id} --endpoint ${other.url}`);
    expect([elsewhere.code, other.ledger.requests]).toEqual([2, 0]);
    expect(elsewhere.stderr).toContain(`--endpoint ${emulator.url}`);
    expect((await look(`status ${json.id} --json`)).json).toMatchObject(json);

    const both = await Promise.all([run('resume --rate 500'), run(`resume ${json.id}`)]);
    expect(both.map(({ code, json }) => [code, json.accepted])).toEqual([
      [0, 900],
      [0, 900],
    ]);
    expect([lost(emulator, tokens), emulator.ledger.duplicates]).toEqual([[], 0]);
  });

  test('is paused from outside, and stays so until it is resumed', async (context) => {
    const { expect } = context;
    const { emulator, tokens, write, start, run, look } = await rigFor(context, 900);
    const sending = start(`${send} --rate 10`);
    await until(() => emulator.ledger.requests > 0);
    const paused = await look('pause --json');
    expect([paused.json.state, (await sending.done).code]).toEqual(['paused', 3]);
    await look(`rate ${paused.json.id} off`);
    write('tokens.txt', [...tokens, 'one-more'].join('\n'));
    const rerun = await run(send);
    expect([rerun.code, rerun.json.error]).toMatchObject([2, { reason: 'same-message', devices: 900 }]);
    expect(rerun.stderr).toMatch(/pushpace resume.*--id.*--again/);
    const named = await run(`${send} --id ${paused.json.id}`);
    expect([named.code, named.json]).toMatchObject([3, { state: 'paused', difference: { added: 1, removed: 0 } }]);
    expect(named.stderr).toMatch(/1 new or changed row will not be sent[\s\S]*pushpace resume/);
    expect((await run('resume')).json).toMatchObject({ id: paused.json.id, accepted: 900 });
    expect(emulator.ledger.requests).toBe(900);
  });

  test('exits at once on a second signal', async (context) => {
    const { emulator, start } = await rigFor(context, 20, { faults: [{ answer: 'hang' }] });
    const sending = start(send);
    await until(() => emulator.ledger.requests > 0);
    sending.child.kill('SIGTERM');
    await sending.printed(/Pausing/);
    await sleep(200);
    const { code, json } = await sending.stop('SIGINT');
    context.expect([code, json.error.code]).toEqual([3, 'interrupted']);
  });

  test('is cancelled with retries waiting, while other traffic goes on', async (context) => {
    const { expect } = context;
    const faults = [{ answer: 'internal', count: 2 }];
    const { emulator, tokens, start, run, look, write } = await rigFor(context, 900, { faults });
    const worker = start('worker --region north');
    expect((await run(`${send} --id big --rate 10 --detach`)).json.state).toBe('running');
    await until(() => emulator.ledger.requests > 5);
    await run('send message.json --to tokens.txt --id later --at 2099-01-01T00:00Z --detach');
    expect((await look('cancel')).stderr).toMatch(/name one: later \(running\), big \(running\)/);

    const { code, json } = await look('cancel big --json');
    const requests = emulator.ledger.requests;
    expect([code, json.state, json.pending]).toEqual([0, 'cancelled', 0]);
    expect([json.accepted, json.cancelled]).toEqual([requests - 2, 902 - requests]);
    const got = (await look('results big --outcome accepted --json')).json.map(({ target }) => target);
    expect(got.sort()).toEqual(tokens.filter((token) => emulator.ledger.deliveriesTo(token) > 0).sort());

    write('one.json', { topic: 'news', data: { a: 'b' } });
    expect((await look('send one.json --follow --json')).json.accepted).toBe(1);
    expect(emulator.ledger.requests).toBe(requests + 1);
    expect((await look('status')).stdout).toMatch(/north: .* 1 worker[\s\S]*big +cancelled/);
    expect((await worker.stop()).code).toBe(0);
  });

  test('halts when nearly all are refused, until it is forced', async (context) => {
    const { run } = await rigFor(context, 200, { otherProject: 1 });
    const halted = await run(send);
    context.expect([halted.code, halted.json.state, halted.json.dead]).toEqual([3, 'halted', 0]);
    context.expect(halted.stderr).toContain('--force');
    const forced = await run('resume --force');
    context.expect([forced.code, forced.json.failed]).toEqual([1, 200]);
  });

  test('halts with no row spent when the project is refused, as doctor explains', async (context) => {
    const { expect } = context;
    const { emulator, run } = await rigFor(context, 20, { projectId: 'theirs' });
    const { code, json } = await run(send);
    expect([code, json.state, json.pending, json.error.code]).toEqual([3, 'halted', 20, 'halted']);
    const ill = await run('doctor');
    expect([ill.code, ill.json.checks.filter(({ ok }) => !ok).map(({ name }) => name)]).toEqual([1, ['permission']]);
    expect((await run('doctor --project theirs')).code).toBe(0);
    expect(emulator.ledger.deliveries).toBe(0);
  });
});
