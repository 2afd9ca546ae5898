// A worker's port, which has only the health routes and the metrics. They answer as a server's do.
import type { LocalClient } from '../../client/local.js';
import { PushpaceError } from '../../contract/errors.js';
import type { Settings } from '../../contract/settings.js';
import { admit, type FixedKeys, Keys } from '../access/keys.js';
import { NamedKeys } from '../access/named-keys.js';
import { type Exchange, Front, type Reply, urlOf } from '../http/front.js';
import { refusalOf } from '../http/refusals.js';
import { liveness, readiness } from './health.js';
import { createMetrics } from './metrics.js';
import { Monitor } from './monitor.js';
import { Traffic } from './traffic.js';

export interface WorkerPortOptions {
  /** 0 takes any free one. */
  port: number;
  host: string;
  /** Beside the store's named keys. */
  keys: FixedKeys;
}

export interface WorkerPort {
  url: string;
  setKeys(keys: FixedKeys): void;
  /** From now on the worker is not ready. */
  drain(): void;
  close(): Promise<void>;
}

const jsonReply = (status: number, body: object, headers = {}): Reply => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  body: JSON.stringify(body),
});

export async function openWorkerPort(
  service: LocalClient,
  settings: Settings,
  options: WorkerPortOptions,
): Promise<WorkerPort> {
  const keys = new Keys(options.keys);
  const namedKeys = new NamedKeys(keys);
  const monitor = new Monitor(service, settings.quietWindows);
  const projects = [{ service, settings, monitor }];
  const metrics = createMetrics(projects, new Traffic(), { all: [] });
  let draining = false;

  async function answer({ method, path, headers }: Exchange): Promise<Reply> {
    // HAProxy asks with OPTIONS unless it is told otherwise.
    switch (`${method.replace(/^(HEAD|OPTIONS)$/, 'GET')} ${path.split('?')[0]}`) {
      case 'GET /healthz':
        return jsonReply(200, liveness);
      case 'GET /readyz': {
        const { code, body } = readiness(draining, projects);
        return jsonReply(code, body);
      }
      case 'GET /metrics':
        admit(keys.identify(headers.authorization), 'metrics');
        return { status: 200, headers: { 'content-type': metrics.contentType }, body: await metrics.metrics() };
      default:
        // Never a 404, which an Admin SDK that was pointed here by mistake would read as a dead token.
        throw new PushpaceError('invalid-input', 'A worker serves only GET /healthz, /readyz and /metrics');
    }
  }

  function refusal(error: unknown): Reply {
    const { status, headers, code, message } = refusalOf(error);
    return jsonReply(status, { error: { code, message } }, headers);
  }

  const direct = async (exchange: Exchange) => exchange.reply(await answer(exchange).catch(refusal));
  const front = new Front({ isDirect: () => true, direct, routed: () => {} }, undefined);
  async function close(): Promise<void> {
    namedKeys.stop();
    await Promise.all([front.close(), monitor.stop()]);
  }
  try {
    await namedKeys.start(projects);
    await monitor.start();
    const port = await front.listen(options.port, options.host);
    const drain = () => {
      draining = true;
    };
    return { url: urlOf('http', options.host, port), setKeys: (now) => keys.setFixed(now), drain, close };
  } catch (error) {
    await close();
    throw error;
  }
}
