// Each call is one `pushpace` command with `--json`, from its arguments to its exit code.

import { Writable } from 'node:stream';
import * as commander from 'commander';
import { amendOptions } from '../../src/contract/amendments.js';
import type { AudienceInput } from '../../src/contract/audiences.js';
import { campaignOptions } from '../../src/contract/campaign-options.js';
import type { CampaignStatus } from '../../src/contract/campaigns.js';
import { cancelOptions } from '../../src/contract/campaigns.js';
import type { CampaignRequest, Launched } from '../../src/contract/drafts.js';
import { type ErrorJson, errorFromJson, isRefusal, PushpaceError } from '../../src/contract/errors.js';
import type { Clock } from '../../src/runtime/clock.js';
import type { Service } from '../../src/service/index.js';
import { onDisk } from '../files/disk.js';
import { formats, type Records } from '../files/formats.js';
import { writeNames } from '../files/lists.js';
import type { Exit } from '../judge/evidence.js';
import { type Interface, type LaunchAnswer, launchAnswerOf, Refused } from './interface.js';
import { newProgram, place } from './program.js';

/** What becomes of the `send` commands that have launched a campaign. */
export interface SendListener {
  exited(exit: Omit<Exit, 'atMs'>): void;
  /** It has been sent SIGTERM, and will pause the campaign. */
  interrupted(campaign: string): void;
}

interface Ending<Json> {
  code: number;
  json: Json & { error?: ErrorJson<string> };
}

function startCommand<Json>(words: string[], service: Service, clock: Clock) {
  const argv = ['node', 'pushpace', ...words, '--json', '--store', place.store, '--project', place.projectId];
  const { promise: parsed, resolve } = withResolvers<unknown>();
  class Command extends commander.Command {
    override parseAsync(): Promise<this> {
      const parsing = super.parseAsync(argv);
      resolve(parsing.catch(() => {}));
      return parsing;
    }
  }
  let stdout = '';
  const stream = (write: (text: string) => void) =>
    new Writable({
      write(chunk, _, done) {
        write(String(chunk));
        done();
      },
    });
  const own = {
    argv,
    exitCode: 0,
    stderr: stream(() => {}),
    stdout: stream((text) => {
      stdout += text;
    }),
  };
  const program = newProgram({ clock, service, process: own, modules: { commander: { ...commander, Command } } });
  program.cli();
  const ending = parsed.then(async (): Promise<Ending<Json>> => {
    // Its last words follow in the same turn.
    await new Promise<void>((next) => clock.after(0, next));
    return { code: (program.process as unknown as typeof own).exitCode, json: JSON.parse(stdout) };
  });
  return { ending, signal: () => program.process.emit('SIGTERM') };
}

function withResolvers<T>() {
  let resolve: (value: T) => void = () => {};
  const promise = new Promise<T>((given) => {
    resolve = given;
  });
  return { promise, resolve };
}

/** What the command printed, or else the error that its exit code amounts to. */
function answerOf<Json>({ code, json }: Ending<Json>): Json {
  const { error } = json;
  if (!error && code !== 2) return json;
  if (!error || error.code === 'unexpected' || code < 2)
    throw new Error(`It exited ${code} with ${JSON.stringify(json)}`);
  if (code === 3) throw new PushpaceError('store-failed', error.message);
  const known = errorFromJson(error as ErrorJson);
  throw isRefusal(known) ? known : new Refused(error);
}

function flagsOf(options: object, table: Record<string, { flag: string }> = campaignOptions): string[] {
  return Object.entries(options).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    const [flag = `--${name}`] = table[name]?.flag.split(' ') ?? [];
    if (value === true) return flag;
    return [value].flat().map((one) => `${flag}=${one instanceof Date ? one.toISOString() : one}`);
  });
}

function audienceFlags(to: AudienceInput | undefined): string[] {
  if (!to) return [];
  if ('saved' in to) return ['--audience', to.saved];
  if ('campaign' in to)
    return flagsOf({
      'from-campaign': to.campaign,
      outcome: to.outcomes.join(),
      'include-maybe-sent': to.includeMaybeSent,
    });
  if ('files' in to) return ['--to', ...to.files];
  return ['--to', onDisk(formats.ndjson((to as { rows: Records }).rows), 'ndjson')];
}

const messageFile = (message: unknown) => onDisk(JSON.stringify(message), 'json');
const requestWords = ({ message, to, ...options }: CampaignRequest) => [
  messageFile(message),
  ...audienceFlags(to),
  ...flagsOf(options),
];

/** With `attends`, the process is one `pushpace send` that stays until its campaign ends. Else it runs commands beside its work. */
export function throughCli(service: Service, clock: Clock, attends: boolean, listener: SendListener): Interface {
  const nothing = async () => {};
  const borrowed = { ...service, start: nothing, stop: nothing, close: nothing };
  const run = <Json>(...words: string[]) => startCommand<Json>(words, borrowed, clock).ending.then(answerOf);
  /** An export has null for each field that is absent. */
  const records = async <Record extends object>(...words: string[]) =>
    (await run<Record[]>(...words)).map(
      (record) => Object.fromEntries(Object.entries(record).filter(([, value]) => value !== null)) as Record,
    );
  const started = withResolvers<unknown>();
  let attending: { campaign: string; ending: Promise<unknown>; signal(): void } | undefined;

  async function launch(request: CampaignRequest) {
    const launched = withResolvers<Launched>();
    let answer: LaunchAnswer | undefined;
    const watched: Service = {
      ...borrowed,
      ...(attends && { stop: service.stop }),
      async launch(...args) {
        const result = await service.launch(...args);
        answer = launchAnswerOf(result);
        launched.resolve(result);
        return result;
      },
      start(options) {
        const starting = service.start(options);
        started.resolve(starting.catch(() => {}));
        return starting;
      },
    };
    const words = ['send', ...requestWords(request), ...(attends ? [] : ['--detach'])];
    const command = startCommand<CampaignStatus>(words, watched, clock);
    const ending = command.ending.then((end) => {
      const { code, json } = end;
      if (!answer) answerOf(end);
      else listener.exited({ campaign: answer.id, code, told: json, hasError: 'error' in json, attends });
    });
    await Promise.race([ending, ...(attends ? [launched.promise] : [])]);
    if (!answer) throw new Error('It launched nothing, and gave no error');
    if (attends) attending = { campaign: answer.id, ending, signal: command.signal };
    return answer;
  }

  const attendingCalls: Partial<Service> = {
    start: async () => void (await Promise.race([started.promise, attending?.ending])),
    async wait() {
      await attending?.ending;
      attending = undefined;
      return undefined as never;
    },
    async close() {
      if (attending) listener.interrupted(attending.campaign);
      attending?.signal();
      await attending?.ending;
      await service.close();
    },
  };

  return {
    launch,
    calls: {
      ...(attends && attendingCalls),
      plan: (request) => run('plan', ...requestWords(request)),
      pause: (id) => run('pause', id),
      resume: (id, options = {}) => run('resume', id, '--detach', ...flagsOf(options)),
      cancel: (id, options = {}) => run('cancel', id, ...flagsOf(options, cancelOptions)),
      setRate: (id, rate) => run('rate', id, String(rate ?? 'off')),
      deleteCampaign: (id) => run('delete', id),
      async amend(id, message, options = {}) {
        const flags = [...flagsOf(options, amendOptions), ...(options.replaceSent ? ['--detach'] : [])];
        const status = await run<CampaignStatus>('amend', id, messageFile(message), ...flags);
        return { status, correction: status.id === id ? undefined : status, warnings: [] };
      },
      addAudience: (name, from, options = {}) =>
        run('audience', 'add', name, ...audienceFlags(from), ...flagsOf(options)),
      removeAudience: (name) => run('audience', 'remove', name),
      async *results(id, { outcomes, target } = {}) {
        yield await records('results', id, ...flagsOf({ outcome: outcomes, target }));
      },
      async *singleResults({ sinceMs } = {}) {
        yield await records('results', '--singles', ...flagsOf({ since: sinceMs && new Date(sinceMs) }));
      },
      async *allSuppressions(only = {}) {
        yield await run('suppress', 'export', ...flagsOf(only));
      },
      async *deadTokens({ sinceMs } = {}) {
        yield await run('dead', 'export', ...flagsOf({ since: sinceMs && new Date(sinceMs) }));
      },
      steerRollout: (command) => run('rollout', command),
      setCap: (cap) => run('caps', 'set', ...flagsOf(cap)),
      removeCaps: (which = {}) => run('caps', 'remove', ...flagsOf(which)),
      caps: async () => (await run<{ caps: never }>('caps', 'list')).caps,
      audiences: () => run('audience', 'list'),
      clearDeadTokens: async (targets = []) => (await run<{ cleared: number }>('dead', 'clear', ...targets)).cleared,
      erase: (who) => run('erase', ...who, '--yes'),
      lookup: (who, options = {}) => run('lookup', who, ...flagsOf(options)),
    },
    async changeOptOuts({ format, ...names }, category, suppressed) {
      const who = format ? ['--file', writeNames(names, format)] : names.names;
      const verb = suppressed ? 'add' : 'remove';
      const { added, removed } = await run<{ added?: number; removed?: number }>(
        'suppress',
        verb,
        ...who,
        ...flagsOf({ category }),
      );
      return added ?? (removed as number);
    },
  };
}
