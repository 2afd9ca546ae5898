// The judge. It knows the manual's promises and the evidence, and imports nothing of the product's.

import { scopesHold } from './access.js';
import { everyoneIsCorrected, nobodyGetsAVersionTwice } from './amendments.js';
import { onlyWhatIsApprovedIsSent } from './approvals.js';
import { deletionsStand, everyChangeIsAudited, keysAreAudited } from './audit.js';
import { capsHold } from './caps.js';
import { noLiveTokenIsDead } from './dead.js';
import { dueWorkIsSent, healthyWorkIsNotHeld } from './delays.js';
import {
  atMostOnce,
  duplicatesAreMarked,
  finalAnswersAreFinal,
  keysHold,
  marksHaveCauses,
  offersHold,
  retriesKeepTheirRoute,
  retriesWait,
} from './duplicates.js';
import { erasureIsExact, theErasedAreNotFound, theErasedGetNothing } from './erasure.js';
import type { Evidence } from './evidence.js';
import { exitCodesAreTrue } from './exits.js';
import { exportsAgree, resultsNameTheirPeople, resultsSayWhatWasSent, singleExportsAgree } from './exports.js';
import { type Breach, type Check, Facts } from './facts.js';
import { campaignsHaltAt45, projectHaltsAreAsStated, unreachableFcmHalts } from './halts.js';
import { lanesKeepTheirOrder, targetLimitsHold } from './lanes.js';
import { listsAreTrue, optOutPlansAreTrue } from './listings.js';
import { dailyJobsKeepTheirDays, missedDatesAreRefused } from './local-days.js';
import { lookupsAgree, lookupsAnswerForAccess } from './lookups.js';
import { messagesAreAsAsked, tagsFollowReplaceKeys } from './messages.js';
import { answersAreRecorded, attemptsAreCounted, outcomesHaveCauses } from './outcomes.js';
import { risesFollowTheRamp, spreadsAreKept, theRateIsUsed, urgentSinglesDoNotWait } from './pace.js';
import { everyDeviceHasItsTurn, listsAreRefusedOnlyInDoubt, plansAreCarriedOut, plansAreTrue } from './people.js';
import { abandonedCampaignsWait, allWorkEnds, badCampaignsHalt, callersAreTold, stopsHaveCauses } from './progress.js';
import { blackoutShareHolds, campaignRateHolds, quotaHolds, quotaRefusalHolds, rampHolds } from './rates.js';
import {
  countsAddUp,
  everyoneHasARow,
  forgottenSinglesReturn,
  nothingIsLost,
  oldResultsGo,
  outcomesAreFinal,
} from './records.js';
import { supersededRowsStay, theNewestWins } from './replacing.js';
import { answersAreRelayed, mistakesAreRefused, optionsAreKept, singlesAreTaken, steeringIsObeyed } from './replies.js';
import {
  aJobIsSentOnce,
  dailyJobsRun,
  dailyJobsSkipTakenDates,
  decisionsStand,
  onlyRepeatsAreResumed,
  resendsReplace,
} from './reruns.js';
import { restoresRepeatNothingUnmarked, returnedSinglesAreMarked } from './restores.js';
import { retriesEnd } from './retries.js';
import { growthStartsFromRecentTraffic, rolloutLimitHolds, rolloutsObey } from './rollouts.js';
import {
  failingRoutesAreLeft,
  retriesKeepTheirRegion,
  routesHaveTheirShares,
  suspectRefusalsAreRetried,
} from './routes.js';
import { settingsAreTheFleets } from './settings.js';
import {
  cutsAreAsStated,
  errorsCutTheRate,
  failingCampaignsAreIsolated,
  outagesAreProbed,
  outagesEnd,
} from './throttling.js';
import { nothingGoesOutOfTurn } from './timing.js';
import { usageAgrees } from './usage.js';
import { eventsAreTrue, everyEventArrives } from './webhooks.js';

export interface Violation extends Breach {
  promise: string;
}

/** The first that is broken is reported, so those that others rest on come first. */
const checks: Check[] = [
  ...[mistakesAreRefused, scopesHold],
  ...[nothingIsLost, forgottenSinglesReturn, everyoneHasARow, allWorkEnds, countsAddUp, outcomesAreFinal],
  ...[everyDeviceHasItsTurn, listsAreRefusedOnlyInDoubt, plansAreTrue, plansAreCarriedOut],
  ...[
    steeringIsObeyed,
    optionsAreKept,
    singlesAreTaken,
    onlyRepeatsAreResumed,
    aJobIsSentOnce,
    dailyJobsRun,
    decisionsStand,
    resendsReplace,
  ],
  ...[deletionsStand, everyChangeIsAudited, keysAreAudited],
  ...[onlyWhatIsApprovedIsSent, dailyJobsSkipTakenDates],
  ...[theErasedGetNothing, erasureIsExact, theErasedAreNotFound],
  ...nothingGoesOutOfTurn,
  capsHold,
  ...messagesAreAsAsked,
  ...[tagsFollowReplaceKeys, theNewestWins, supersededRowsStay],
  ...[
    atMostOnce,
    duplicatesAreMarked,
    restoresRepeatNothingUnmarked,
    returnedSinglesAreMarked,
    finalAnswersAreFinal,
    marksHaveCauses,
    keysHold,
    offersHold,
    retriesWait,
    retriesEnd,
    retriesKeepTheirRoute,
  ],
  ...[...outcomesHaveCauses, answersAreRecorded, attemptsAreCounted, noLiveTokenIsDead],
  ...[nobodyGetsAVersionTwice, everyoneIsCorrected],
  ...[quotaHolds, rampHolds, campaignRateHolds, blackoutShareHolds, quotaRefusalHolds],
  ...[settingsAreTheFleets, risesFollowTheRamp, spreadsAreKept, urgentSinglesDoNotWait],
  ...[rolloutsObey, growthStartsFromRecentTraffic, rolloutLimitHolds, routesHaveTheirShares],
  ...[retriesKeepTheirRegion, suspectRefusalsAreRetried, failingRoutesAreLeft],
  ...[cutsAreAsStated, outagesEnd, failingCampaignsAreIsolated, abandonedCampaignsWait],
  ...[dailyJobsKeepTheirDays, missedDatesAreRefused],
  ...[campaignsHaltAt45, projectHaltsAreAsStated, unreachableFcmHalts],
  ...[lanesKeepTheirOrder, targetLimitsHold, outagesAreProbed, errorsCutTheRate],
  ...[resultsNameTheirPeople, exportsAgree, lookupsAgree, usageAgrees, everyEventArrives, eventsAreTrue],
  ...[resultsSayWhatWasSent, singleExportsAgree, lookupsAnswerForAccess, listsAreTrue, optOutPlansAreTrue],
  ...[
    oldResultsGo,
    answersAreRelayed,
    exitCodesAreTrue,
    callersAreTold,
    stopsHaveCauses,
    badCampaignsHalt,
    healthyWorkIsNotHeld,
    dueWorkIsSent,
    theRateIsUsed,
  ],
];

export function judge(evidence: Evidence): Violation | undefined {
  const facts = new Facts(evidence);
  for (const { promise, breaches } of checks) for (const breach of breaches(facts)) return { promise, ...breach };
  return undefined;
}
