// The calls to the product that change nothing.

import { PushpaceError } from '../src/contract/errors.js';
import type { Service } from '../src/service/index.js';
import type { Outcome } from './judge/orders.js';
import type {
  AuditEntry,
  CampaignStatus,
  Lists,
  Lookup,
  Pace,
  Result,
  RolloutState,
  RowResult,
  SingleRecord,
  Usage,
} from './judge/readings.js';
import { noRollout } from './judge/readings.js';
import { dayMs } from './judge/schedule.js';

async function unlessGone<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof PushpaceError && error.code === 'not-found') return undefined;
    throw error;
  }
}

export async function allOf<T>(pages: AsyncIterable<T[]>): Promise<T[]> {
  const all: T[] = [];
  for await (const page of pages) all.push(...page);
  return all;
}

export class Questions {
  constructor(protected readonly service: Service) {}

  /** The service's own operations, by way of the process's interface where that has them. */
  get calls(): Service {
    return this.service;
  }

  campaigns(): Promise<CampaignStatus[]> {
    return this.service.campaigns({ limit: 1000 });
  }

  status(campaign: string): Promise<CampaignStatus> {
    return this.service.status(campaign);
  }

  export(campaign: string, outcomes?: Outcome[]): Promise<RowResult[]> {
    return allOf(this.service.results(campaign, { outcomes }));
  }

  results(campaign: string): Promise<RowResult[] | undefined> {
    return unlessGone(this.export(campaign));
  }

  single(id: string): Promise<Result | undefined> {
    return unlessGone(this.service.single(id));
  }

  async pendingSingles(): Promise<number> {
    return (await this.service.overview()).singles.pending;
  }

  async pace(): Promise<Pace> {
    const { quotaPerMinute, rampMs, ceiling } = await this.service.overview();
    return { quotaPerMinute, rampMs, ceiling };
  }

  async rollout(keys: string[]): Promise<RolloutState & { onNewPath: boolean[] }> {
    return { ...((await this.service.rollout()) ?? noRollout), onNewPath: await this.service.onNewPath(keys) };
  }

  async audit(): Promise<AuditEntry[]> {
    const entries = await this.service.audit({ limit: 10_000 });
    return entries.map(({ at, action, subject }) => ({ atMs: Date.parse(at), action, subject }));
  }

  async keys(): Promise<string[]> {
    return (await this.service.keys()).map(({ name }) => name);
  }

  lookup(who: string): Promise<Lookup> {
    return this.service.lookup(who);
  }

  exportSingles(sinceMs: number | undefined): Promise<SingleRecord[]> {
    return allOf(this.service.singleResults({ sinceMs }));
  }

  planOptOuts(who: string[], category: string | undefined): Promise<{ unreachable: string[] }> {
    return this.service.planSuppression(who, { category });
  }

  async lists(changed: Record<'optOuts' | 'caps' | 'audiences', boolean>): Promise<Lists> {
    return {
      optOuts: changed.optOuts ? await allOf(this.service.allSuppressions()) : undefined,
      categories: changed.optOuts || changed.caps ? await this.service.categories() : undefined,
      caps: changed.caps ? await this.service.caps() : undefined,
      audiences: changed.audiences ? await this.service.audiences() : undefined,
    };
  }

  /** Over at least this long, as far as it is kept. */
  usage(overMs: number): Promise<Usage> {
    return this.service.usage({ days: Math.min(90, Math.ceil(overMs / dayMs) + 2) });
  }

  async deadTokens(): Promise<string[]> {
    return (await allOf(this.service.deadTokens())).map(({ target }) => target);
  }
}
