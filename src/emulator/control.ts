import { invalid, messageOf, PushpaceError } from '../contract/errors.js';
import type { Reply } from './answers.js';
import { type Exchange, jsonReply } from './exchange.js';
import type { TargetFate } from './fates.js';
import type { Ledger } from './ledger.js';
import { isObject, type Json } from './schema.js';
import type { EmulatorSettings } from './settings.js';

/** What the control routes may read of an emulator, and do to it. */
interface Controlled {
  readonly url: string;
  readonly ledger: Ledger;
  readonly settings: Readonly<EmulatorSettings>;
  summary(): unknown;
  fateOf(target: string): TargetFate;
  serviceAccount(): unknown;
  update(changes: Partial<EmulatorSettings>): void;
  reset(): void;
  cutConnections(): void;
  goaway(): void;
  revokeAccessToken(): void;
}

type Route = (emulator: Controlled, query: URLSearchParams, body: string) => unknown;

function objectIn(body: string): Json {
  let value: unknown;
  try {
    value = JSON.parse(body);
  } catch (error) {
    throw invalid(`The body is not JSON: ${messageOf(error)}`);
  }
  if (!isObject(value)) throw invalid('The body must be a JSON object of settings.');
  return value;
}

const update: Route = (emulator, _, body) => {
  emulator.update(objectIn(body));
  return emulator.settings;
};

const routes: Record<string, Route> = {
  'GET ledger': (emulator) => emulator.summary(),
  'GET target': (emulator, query) => {
    const target = query.get('target');
    if (!target) throw invalid('Name the target: /emulator/target?target=TOKEN');
    const { ledger } = emulator;
    return {
      fate: emulator.fateOf(target),
      deliveries: ledger.deliveriesTo(target),
      attempts: ledger.attempts(target),
    };
  },
  'GET duplicates': ({ ledger }) => ({ duplicates: ledger.duplicates, targets: ledger.duplicated }),
  'GET requests': ({ ledger }, query) => {
    const offset = Number(query.get('offset'));
    if (!Number.isInteger(offset) || offset < 0) throw invalid('The offset must be a whole number, 0 or more.');
    return ledger.log.slice(offset, offset + 1000).map((request) => ({
      ...request,
      headers: { ...request.headers, authorization: request.headers.authorization && '[hidden]' },
    }));
  },
  'GET settings': (emulator) => emulator.settings,
  'POST settings': update,
  'PATCH settings': update,
  'GET service-account': (emulator) => emulator.serviceAccount(),
  'POST reset': (emulator) => emulator.reset(),
  'POST cut': (emulator) => emulator.cutConnections(),
  'POST goaway': (emulator) => emulator.goaway(),
  'POST revoke': (emulator) => emulator.revokeAccessToken(),
};

/** Answers a request under /emulator/. */
export function control(emulator: Controlled, { method, path, headers }: Exchange, body: string): Reply {
  // Any web page can post to loopback; browsers mark such requests.
  if (headers.origin) return jsonReply(403, { error: 'The emulator takes no control requests from web pages.' });
  const url = new URL(path, emulator.url);
  const route = routes[`${method} ${url.pathname.slice('/emulator/'.length)}`];
  if (!route) return jsonReply(404, { error: `No such route. Under /emulator/: ${Object.keys(routes).join(', ')}.` });
  try {
    return jsonReply(200, route(emulator, url.searchParams, body) ?? {});
  } catch (error) {
    return jsonReply(error instanceof PushpaceError ? 400 : 500, { error: messageOf(error) });
  }
}
