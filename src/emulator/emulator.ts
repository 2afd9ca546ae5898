import { isIPv6 } from 'node:net';
import { fixedReplies, schemaError } from './answers.js';
import type { ConnectionCounts } from './connection.js';
import { control } from './control.js';
import { makeCertificate, makeServiceAccount, type ServiceAccountKey } from './credentials.js';
import { type Exchange, isControlPath } from './exchange.js';
import type { TargetFate } from './fates.js';
import { Front, type KeyPair } from './front.js';
import type { Ledger, LedgerMode, LedgerSummary } from './ledger.js';
import { FcmModel, type Hook } from './model.js';
import { TokenEndpoint } from './oauth.js';
import { Scheduler } from './scheduler.js';
import { type EmulatorSettings, emulatorSchema, modelSettingsOf, parseSettings } from './settings.js';

export interface EmulatorOptions extends Partial<EmulatorSettings> {
  /** By default, any free port. */
  port?: number;
  /** By default, 127.0.0.1. */
  host?: string;
  /** `true` makes a throwaway certificate; trust it through `ca`. */
  tls?: boolean | KeyPair;
  ledger?: LedgerMode;
  hook?: Hook;
}

export interface EmulatorSummary extends LedgerSummary {
  connections: ConnectionCounts;
  oauth: { requests: number; issued: number };
}

const sendPath = /^\/v1\/projects\/([^/?]+)\/messages(?::|%3A)send(?:\?|$)/;
const tooLong = schemaError('', 'Request payload size exceeds the limit.');

/** A local FCM on a port. */
export class Emulator {
  readonly model: FcmModel;
  readonly ledger: Ledger;
  readonly connections: Readonly<ConnectionCounts>;
  readonly oauth: Readonly<EmulatorSummary['oauth']>;
  /** The certificate to trust, in PEM, when serving TLS. */
  readonly ca: string | undefined;
  url = '';
  port = 0;
  readonly #front: Front;
  readonly #tokens: TokenEndpoint;
  readonly #scheduler = new Scheduler();

  private constructor(settings: EmulatorSettings, model: FcmModel, keyPair: KeyPair | undefined) {
    this.model = model;
    this.ledger = model.ledger;
    this.#front = new Front(settings, (exchange) => this.#serve(exchange), keyPair);
    this.connections = this.#front.counts;
    this.#tokens = new TokenEndpoint(model.bearers);
    this.oauth = this.#tokens.counts;
    this.ca = keyPair?.cert;
  }

  static async start(options: EmulatorOptions): Promise<Emulator> {
    const { port = 0, host = '127.0.0.1', tls, ledger, hook, ...rest } = options;
    const settings = parseSettings(emulatorSchema, rest);
    const model = new FcmModel({ ...modelSettingsOf(settings), ledger, hook });
    const emulator = new Emulator(settings, model, tls === true ? await makeCertificate() : tls || undefined);
    emulator.port = await emulator.#front.listen(port, host);
    emulator.url = `${tls ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${emulator.port}`;
    return emulator;
  }

  get settings(): Readonly<EmulatorSettings> {
    return this.#front.settings;
  }

  // The rest are arrow functions so that they survive `const { url, close } = await startEmulator()`.

  /** Replaces the named settings and keeps the rest. */
  readonly update = (changes: Partial<EmulatorSettings>): void => {
    const next = parseSettings(emulatorSchema, { ...this.settings, ...changes });
    this.model.update(modelSettingsOf(changes));
    this.#front.update(next);
  };

  /** Forgets all traffic. Settings, connections and access tokens stay. */
  readonly reset = (): void => {
    this.model.reset();
    this.#front.reset();
    Object.assign(this.#tokens.counts, { requests: 0, issued: 0 });
  };

  readonly summary = (): EmulatorSummary => ({
    ...this.ledger.summary(),
    connections: { ...this.connections },
    oauth: { ...this.oauth },
  });

  readonly fateOf = (target: string): TargetFate => this.model.fateOf(target);
  readonly isLive = (target: string): boolean => this.model.isLive(target);

  /** Drops every HTTP/2 connection without warning. */
  readonly cutConnections = (): void => this.#front.cutAll();
  readonly goaway = (code = 0, reason = 'max_age'): void => this.#front.goawayAll(code, reason);

  /** A throwaway key whose `token_uri` is this emulator. */
  readonly serviceAccount = (projectId = this.settings.projectId ?? undefined): ServiceAccountKey =>
    makeServiceAccount(this.url, projectId);

  readonly issueAccessToken = (): string => this.#tokens.issue(this.settings.tokenLifetimeSeconds, Date.now());
  /** Ends one access token early, or all issued so far. */
  readonly revokeAccessToken = (token?: string): void => this.model.bearers.revoke(token);

  readonly close = async (): Promise<void> => {
    await this.#front.close();
    this.#scheduler.clear();
  };

  #serve(exchange: Exchange): void {
    const { method, path, body } = exchange;
    const project = method === 'POST' && sendPath.exec(path)?.[1];
    if (body === null) exchange.finish(tooLong);
    else if (project) this.#send(exchange, project, body);
    else if (method === 'POST' && path === '/token') this.#exchangeToken(exchange, body);
    else exchange.finish(isControlPath(path) ? control(this, exchange, body) : fixedReplies['not-found']);
  }

  #send({ headers, finish }: Exchange, project: string, body: string): void {
    const bearer = headers.authorization?.replace(/^Bearer /i, '');
    const answer = this.model.handle({ project, bearer, body, headers }, Date.now());
    if (answer.latencyMs === 0) finish(answer, answer.kind);
    else this.#scheduler.after(answer.latencyMs, () => finish(answer, answer.kind));
  }

  #exchangeToken({ finish }: Exchange, body: string): void {
    const { settings } = this;
    this.#tokens.counts.requests++;
    if (settings.tokenFailure === 'hang') return;
    this.#scheduler.after(settings.tokenDelayMs, () => finish(this.#tokens.exchange(body, settings, Date.now())));
  }
}

export const startEmulator = (options: EmulatorOptions = {}): Promise<Emulator> => Emulator.start(options);
