// The part of a plan that shows how its audience was read: columns, zones and locales.

import { listNames } from '../../audience/columns/names.js';
import type { ZoneStart, ZonesRead } from '../../contract/campaign-audience.js';
import type { CampaignPlan, LocaleCount, LocalesRead } from '../../contract/drafts.js';
import { skipReasonWords } from '../../contract/skip-reasons.js';
import { localeField, type Template } from '../../message/templates/template.js';
import type { AudienceSummary } from '../../store/audiences/audiences.js';
import { counted } from '../../text/numbers.js';
import { originOf } from './audience.js';
import type { CheckedRequest } from './request.js';
import { type Schedule, totalOf } from './schedule.js';

type Reading = Pick<CampaignPlan, 'audience' | 'columns' | 'userIds' | 'skipped' | 'zones' | 'locales'>;

const maxUnmatchedLocales = 10;

export function readingOf(request: CheckedRequest, summary: AudienceSummary, schedule: Schedule): Reading {
  const { template, where, zones } = request;
  const { columns, userIds, locales, skipped, skippedAt } = summary;
  return {
    audience: { files: summary.files, where: where?.expressions ?? [], ...originOf(request, summary) },
    columns: columns && {
      ...columns,
      zone: zones ? columns.zone : [],
      message: template?.columns ?? [],
      filter: where?.columns ?? [],
    },
    userIds,
    skipped: Object.fromEntries(
      Object.entries(skipped).map(([reason, count]) => [
        reason,
        { count, at: skippedAt[reason] ?? [], words: skipReasonWords(reason) },
      ]),
    ),
    zones: zones && zonesRead(zones, summary, schedule),
    locales: template?.localised && locales ? localesRead(template, locales) : undefined,
  };
}

export function zonesRead(
  { localTimeText }: NonNullable<CheckedRequest['zones']>,
  { cohorts }: AudienceSummary,
  schedule: Schedule,
): ZonesRead {
  const starts = new Map<string, ZoneStart>();
  for (const { zone, count, local, ...cohort } of schedule.cohorts) {
    if (zone === undefined) continue;
    const startMs = local?.missed ? local.startMs : cohort.startMs;
    const start = starts.get(zone) ?? { zone, count: 0, startMs, localStart: localTimeText(zone, startMs) };
    start.count += count;
    if (local?.missed) start.missed = true;
    starts.set(zone, start);
  }
  return {
    count: new Set(cohorts.flatMap(({ zone }) => zone ?? [])).size,
    unknownRows: totalOf(cohorts.filter(({ zone }) => zone === undefined)),
    defaultZone: schedule.defaultZone,
    starts: [...starts.values()].sort((a, b) => a.startMs - b.startMs || b.count - a.count),
  };
}

function localesRead(template: Template, spellings: LocaleCount[]): LocalesRead {
  const matched = new Map(template.locales.map((locale) => [locale, { locale, count: 0 }]));
  const unmatched: LocaleCount[] = [];
  for (const spelling of spellings) {
    const name = template.localeOf({ [localeField]: spelling.locale });
    const match = name === undefined ? undefined : matched.get(name);
    if (match) match.count += spelling.count;
    else unmatched.push(spelling);
  }
  const commonestFirst = (a: LocaleCount, b: LocaleCount) => b.count - a.count;
  return {
    matched: [...matched.values()].sort(commonestFirst),
    fallbackRows: totalOf(unmatched),
    unmatched: unmatched.sort(commonestFirst).slice(0, maxUnmatchedLocales),
  };
}

export function missedZoneWarnings({ zones }: Reading): string[] {
  const missed = zones?.starts.filter(({ missed }) => missed) ?? [];
  if (missed.length === 0) return [];
  const names = listNames(missed.map(({ zone }) => zone));
  return [`The time has passed in ${names}, so ${counted(totalOf(missed), 'row')} will end as expired, unsent.`];
}
