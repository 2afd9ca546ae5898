import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { test } from 'vitest';
import { makeTokens } from '../../src/emulator/index.js';
import { receiverFor, serverFor } from '../server/support.js';
import { emulatorFor, hello, tempFolder, until } from '../support/harness.js';
import { freePort, hasPrometheus, programs, runProgram, shipped } from '../support/programs.js';
import { Sqlite } from '../support/sqlite.js';

const metricsKey = 'the-key-for-prometheus';

/** The rules keep their expressions, and lose only the time that each must hold for. */
async function prometheusFor(context, targets) {
  const folder = tempFolder(context);
  const config = join(folder, 'prometheus.yml');
  writeFileSync(
    config,
    shipped('deploy/prometheus.yml', [/15s/g, '1s'], [/targets: .*/, `targets: ${JSON.stringify(targets)}`]),
  );
  writeFileSync(join(folder, 'pushpace-metrics-key'), metricsKey);
  writeFileSync(join(folder, 'alerts.yml'), shipped('docs/alerts.yml'));
  await promisify(execFile)(programs.promtool, ['check', 'config', config]);
  writeFileSync(join(folder, 'alerts.yml'), shipped('docs/alerts.yml', [/^ +for: .*\n/gm, ''], ['[2m]', '[3s]']));
  const address = `127.0.0.1:${await freePort()}`;
  const args = [`--config.file=${config}`, `--storage.tsdb.path=${folder}/data`, `--web.listen-address=${address}`];
  await runProgram(context, 'prometheus', args, `http://${address}/-/ready`);
  return async (query) => {
    const { data, error } = await (
      await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)
    ).json();
    if (error) throw new Error(`${query}: ${error}`);
    return data.result;
  };
}

test.skipIf(!hasPrometheus())(
  'Prometheus fires each alert on real trouble, and answers each Grafana query',
  async (context) => {
    const { expect } = context;
    const folder = tempFolder(context);
    const storeOf = (project) => join(folder, `${project}.db`);
    const refusing = (answer, more = {}) => ({ faults: [{ answer, ...more }] });
    const troubles = {
      healthy: {},
      apns: refusing('third-party-auth', { targetShare: 0.5 }),
      disabled: refusing('api-disabled'),
      failing: refusing('unavailable'),
      busy: { latencyMs: 700, ...refusing('overloaded', { count: 5 }) },
      paused: {},
      mistaken: refusing('invalid-argument'),
      locked: {},
    };
    const projects = [];
    for (const [projectId, fcm] of Object.entries(troubles)) {
      const emulator = await emulatorFor(context, fcm);
      const limits = projectId === 'paused' ? { maxBacklog: 1200, maxStoreGigabytes: 0.001 } : {};
      projects.push({ projectId, endpoint: emulator.url, store: storeOf(projectId), ...limits });
    }
    const hook = await receiverFor(context, Array(1000).fill(503));
    const webhooks = [{ url: hook.url, secret: 'a-secret-for-the-tests', events: ['dead'] }];
    const { server, call } = await serverFor(context, { projects, webhooks, metricsKeys: [metricsKey] });
    const noMetrics = await emulatorFor(context);
    const query = await prometheusFor(context, [new URL(server.url).host, new URL(noMetrics.url).host]);
    await until(
      async () => (await query('pushpace_campaign_recipients_total{outcome="failed"}')).length === projects.length,
    );

    async function ask(project, path, body = {}, method = 'POST') {
      const { status, json, text } = await call(method, `/api/${path}?project=${project}`, body);
      expect(status, text).toBeLessThan(300);
      return json;
    }
    const send = (project, tokens, more = {}) => ask(project, 'messages/batch', { message: hello, tokens, ...more });
    const launch = (project, count) => ask(project, 'campaigns', { message: hello, to: { rows: makeTokens(count) } });
    function sqliteOf(project) {
      const file = new Sqlite(storeOf(project));
      context.onTestFinished(() => file.close());
      return file;
    }
    await launch('healthy', 40);
    await launch('apns', 60);
    await launch('mistaken', 300);
    await launch('failing', 300);
    for (const project of ['healthy', 'apns', 'disabled', 'busy']) await send(project, makeTokens(20));
    await ask('paused', 'settings', { paused: true }, 'PATCH');
    await send('paused', makeTokens(1100), { priority: 'urgent', message: { data: { text: 'x'.repeat(900) } } });
    await ask('paused', 'rollout/start', { plan: await ask('paused', 'rollout/plan', { targetRps: 100 }) });
    await ask('paused', 'rollout/back');
    // A dead token's event, made to look as if its receiver had been down for so long.
    for (const [project, hours] of Object.entries({ apns: 1, busy: 5 * 24 })) {
      await send(
        project,
        makeTokens(8).map((token) => `dead-${token}`),
      );
      const file = sqliteOf(project);
      await until(() => file.prepare('select count(*) from webhook_outbox').pluck().get() > 0);
      file.exec(`update webhook_outbox set at = at - ${hours * 3_600_000}`);
    }
    const lock = sqliteOf('locked');
    lock.exec('begin immediate');

    const fired = async () =>
      (await query('max by (alertname, project) (max_over_time(ALERTS{alertstate="firing"}[1h]))')).map(({ metric }) =>
        [metric.alertname.replace('Pushpace', ''), metric.project].join(' ').trim(),
      );
    const expected = [
      'Down',
      'Halted disabled',
      'StoreDown locked',
      'FcmFailing failing',
      'UrgentBacklog paused',
      'BacklogNearlyFull paused',
      'ApnsKeyRefused apns',
      'CampaignsFailing apns',
      'MessagesGivenUp apns',
      'Throttled busy',
      'FcmSlow busy',
      'CampaignHalted mistaken',
      'LeftPaused paused',
      'StoreNearlyFull',
      'RolledBack paused',
      'WebhookDown apns',
      'WebhookDropping',
    ];
    const names = [...shipped('docs/alerts.yml').matchAll(/alert: Pushpace(\w+)/g)].map(([, name]) => name);
    expect(expected.map((alert) => alert.split(' ')[0])).toEqual(names);
    const missing = async () => {
      const now = await fired();
      return expected.filter((alert) => !now.includes(alert));
    };
    await expect.poll(missing, { interval: 500 }).toEqual([]);
    // On a busy machine, any project's FCM and store can be slow.
    expect((await fired()).filter((alert) => /(?<!FcmSlow|StoreDown) healthy$/.test(alert))).toEqual([]);

    const { panels, templating } = JSON.parse(shipped('deploy/grafana.json'));
    const [, labelled] = /label_values\((\w+),/.exec(templating.list[1].query);
    for (const expr of [labelled, ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr))]) {
      const series = await query(expr.replaceAll('$project', '.*').replaceAll('$__rate_interval', '5m'));
      expect(series.map(({ value }) => Number(value[1])).filter(Number.isFinite), expr).not.toEqual([]);
    }
  },
);
