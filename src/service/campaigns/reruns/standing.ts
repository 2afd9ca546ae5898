// The rule for reruns lets a campaign go beside another that is 12 hours away, or has another id. A person who is only
// moving a campaign to a new time means no such thing, and is told of the other.
import type { Standing } from '../../../contract/reruns.js';
import { hasEnded } from '../../../contract/states.js';
import { listEarlierRuns } from '../../../store/campaigns/earlier-runs.js';
import { messageDigestOf } from '../../../store/campaigns/message-digest.js';
import type { Scope } from '../../../store/scope.js';
import { compare, type Job } from './compare.js';

export async function findStanding(scope: Scope, job: Job): Promise<Standing[]> {
  const { again, dryRun, template } = job.request;
  if (again || dryRun) return [];
  const query = { messageDigest: messageDigestOf(template?.source), afterId: 0, sinceMs: scope.db.now() };
  const unfinished = (await listEarlierRuns(scope.db.sql, scope, query)).filter((run) => !hasEnded(run));
  return (await compare(scope, job, unfinished, false))
    .filter(({ devices }) => devices > 0)
    .map(({ earlier, devices }) => ({ campaign: earlier.name, startsAtMs: earlier.header.startsAtMs, devices }));
}
