import { approve } from './approvals.js';
import { removeAudience, saveAudience } from './audiences.js';
import { campaign, rerun, resend } from './campaigns.js';
import { changeCap } from './caps.js';
import { blackout, pauseAll, readPace, setQuota } from './controls.js';
import { clearDead } from './dead.js';
import { deleteCampaign } from './deleting.js';
import { erase } from './erasure.js';
import { fcmFault, fcmQuota, sickToken, unreachable } from './fcm.js';
import { followUp } from './follow-ups.js';
import { changeKey } from './keys.js';
import { amend, suppress } from './on-call.js';
import type { Operation } from './operation.js';
import { plan } from './plans.js';
import { join, lastCommit, mishap, skew, trap } from './processes.js';
import { exportResults, exportSingles, lookup, usage } from './questions.js';
import { newerMessage } from './replacing.js';
import { readRollout, startRollout, steerRollout } from './rollouts.js';
import { script } from './scripts.js';
import { abort, singles } from './singles.js';
import { cancel, pause, resume, setRate } from './steering.js';
import { cutOff, failCall, failover } from './store.js';
import { thinClient } from './thin-clients.js';
import { sleep } from './time.js';
import { deliverWebhooks } from './webhooks.js';
import { moveStore, restoreBackup } from './whole-store.js';

/** One that is listed twice is drawn twice as often. */
export const operations: Operation[] = [
  ...[
    campaign,
    campaign,
    campaign,
    rerun,
    rerun,
    resend,
    resend,
    followUp,
    saveAudience,
    removeAudience,
    removeAudience,
  ],
  ...[pause, pause, resume, cancel, cancel, setRate, approve, deleteCampaign, deleteCampaign],
  ...[suppress, erase, amend, amend, plan, lookup, exportResults, usage, changeKey, changeCap],
  ...[newerMessage, newerMessage, exportSingles, clearDead],
  ...[singles, abort, script, thinClient],
  ...[pauseAll, setQuota, blackout, startRollout, steerRollout, deliverWebhooks, deliverWebhooks, deliverWebhooks],
  ...[join, skew, sleep, sleep, mishap, mishap, trap, trap, trap, lastCommit],
  ...[failCall, failCall, cutOff, failover, moveStore, restoreBackup],
  ...[fcmFault, fcmFault, fcmFault, sickToken, unreachable],
];

/** Only scenarios use these. */
export const sceneOperations: Operation[] = [readPace, readRollout, fcmQuota];
