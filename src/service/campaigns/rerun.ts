// The rules for running a command twice.
import { hash } from 'node:crypto';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { sortKeys } from '../../contract/values.js';
import type { AudienceSummary } from '../../store/audiences.js';
import { type CampaignRecord, firstDueAtMs, listCampaigns, readSpec } from '../../store/campaigns.js';
import type { Sql } from '../../store/database.js';
import type { Scope } from '../../store/scope.js';
import { columnsOf } from '../audiences/recipient-filter.js';
import type { CheckedRequest } from '../request.js';

const resumableForMs = 60 * 60_000;
const tooSoonMs = 10 * 60_000;
/** A start further back than this is more likely a wrong date than a late command. */
const maxLateMs = 15 * 60_000;

const conflict = (message: string) => new PushpaceError('conflict', message);

/** The same for the same message to the same audience. Resending an earlier campaign's rows is not that campaign again. */
export function fingerprintOf({ template, to }: CheckedRequest, audience: AudienceSummary): string {
  const resent = to && 'campaign' in to ? to.campaign : undefined;
  const values = columnsOf(template)
    .sort()
    .map((name) => audience.valueSums[name]);
  return hash(
    'sha256',
    JSON.stringify([template?.source, audience.fingerprint, values, resent], sortKeys),
    'base64url',
  );
}

/** The campaign to carry on with, or `undefined` to start a new one. Throws when neither is safe. */
export async function findEarlier(
  sql: Sql,
  scope: Scope,
  { order, fingerprint }: { order: CheckedRequest; fingerprint: string },
): Promise<CampaignRecord | undefined> {
  const { id, at } = order;
  const nowMs = scope.db.now();
  const alwaysNew = order.dryRun || (id === undefined && (order.again || !order.to));
  const [earlier] = alwaysNew ? [] : await listCampaigns(sql, scope, id === undefined ? { fingerprint } : { name: id });
  if (earlier && id !== undefined) {
    if (earlier.fingerprint === fingerprint) return earlier;
    throw conflict(`The campaign "${id}" exists with another message or audience. Give this one a new id`);
  }
  if (earlier) {
    const { name, state, activeAtMs, header, counts, maybeSent } = earlier;
    const begun = maybeSent > 0 || counts.total > counts.skipped + counts.pending + counts.cancelled;
    const recent = begun && nowMs - activeAtMs < tooSoonMs;
    if (state === 'finished' || state === 'cancelled') {
      if (recent) {
        const whom = state === 'finished' ? 'this audience' : 'part of this audience';
        throw conflict(
          `This message went to ${whom} within the last 10 minutes, as "${name}". To send it a second time, add --again`,
        );
      }
    } else if (recent || nowMs < header.deadlineMs) {
      // Waiting for the next zone's morning is not being idle.
      if (!begun || nowMs - Math.max(activeAtMs, await firstDueAtMs(sql, earlier.id)) < resumableForMs) return earlier;
      throw conflict(
        `The same campaign, "${name}", stopped over an hour ago with ${counts.pending} recipients pending. Finish it with "pushpace resume ${name}", or start afresh with --again`,
      );
    }
  }
  if (at !== undefined && at < nowMs - maxLateMs) throw invalid(`at: ${new Date(at).toISOString()} is in the past`);
  return undefined;
}

/** A resumed campaign keeps its own options, so it must not do what this command has asked to avoid. */
export async function checkResumable(scope: Scope, earlier: CampaignRecord, order: CheckedRequest): Promise<void> {
  if (earlier.counts.pending === 0 || earlier.state === 'cancelled') return;
  const refuse = (difference: string) =>
    conflict(
      `The same campaign, "${earlier.name}", is unfinished and ${difference}. Finish it as it is with "pushpace resume ${earlier.name}", or cancel it first${order.id === undefined ? '. To send it a second time, add --again' : ''}`,
    );
  const { at = 0, terms = {}, atMostOnce } = await readSpec(scope, earlier.id);
  const [nowMs, { startsAtMs, lane }] = [scope.db.now(), earlier.header];
  if ((order.at ?? 0) > Math.max(nowMs, startsAtMs)) throw refuse('would go sooner than --at says');
  if (at > Math.max(nowMs, order.at ?? 0)) throw refuse(`is not due before ${new Date(at).toISOString()}`);
  if (order.atMostOnce && !atMostOnce) throw refuse('was not started with --at-most-once');
  const kept: Record<string, string> = { ...terms, priority: String(lane) };
  const changed = Object.keys(order.terms).find((flag) => order.terms[flag] !== kept[flag]);
  if (changed) throw refuse(`was not started with this --${changed}`);
}

/** A changed audience makes a new campaign, which knows nothing of whom an interrupted one has reached. */
export async function overlapWarnings(scope: Scope, { template, to, dryRun }: CheckedRequest): Promise<string[]> {
  if (!template || !to || dryRun || 'campaign' in to) return [];
  const text = (message: unknown) => JSON.stringify(message, sortKeys);
  const warnings: string[] = [];
  for (const other of await listCampaigns(scope.db.sql, scope, {
    states: ['running', 'paused', 'halted'],
    limit: 20,
  })) {
    const { accepted } = other.counts;
    if (
      other.header.dryRun ||
      accepted === 0 ||
      text((await readSpec(scope, other.id)).message) !== text(template.source)
    )
      continue;
    warnings.push(
      `The unfinished campaign "${other.name}" has sent this message to ${accepted} recipients. Any who are in this audience get it again.`,
    );
  }
  return warnings;
}
