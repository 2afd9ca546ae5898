// Some promises only come to bear on a fleet that is saturated, large or left alone for long, which chance seldom gives.
// Each scenario sets one such scene with nothing else in it. The judge is the same as for any other history.

import { aBackupIsRestored, commitsGoUnanswered, fcmIsOutOfReach, workersDieAtCommits } from './failures.js';
import { scriptHelpsAndEnds, sendsEndEachWay, tour } from './interfaces.js';
import {
  aQuietWindowComes,
  aSpreadAllowsForTheRamp,
  rowsHaveTheirOwnLanes,
  settingsComeAndGo,
  theRampRisesAndRestarts,
  topicsHaveTheirOwnRate,
  twoWorkersShareTheQuota,
} from './pace.js';
import {
  aCapFollowsMessages,
  approvalsAreAwaited,
  optOutsMeetEachKindOfList,
  peopleAreErasedOnTheirWay,
} from './people.js';
import {
  aMoveBetweenRegions,
  aMoveIsSteered,
  aRolloutGrowsByItself,
  aRolloutMeetsEveryCommand,
  theNewRouteFails,
  theNewRouteIsWrong,
  urgentTrafficMeetsALimit,
} from './rollouts.js';
import type { Scenario } from './scenario.js';
import {
  aDailyJobDrifts,
  deadlinesPassInRetries,
  everyAnswerComes,
  everyLaneIsBusy,
  fcmIsDown,
  fcmRefusesCampaigns,
  fcmStruggles,
  localTimesPass,
  nightFalls,
  oneCampaignKeepsFailing,
  oneDeviceIsFlooded,
  oneDeviceKeepsFailing,
  retriesMeetFreshRows,
  theProjectHalts,
  workersShareLimits,
  workIsLeftWaiting,
} from './sending.js';

export const scenarios: Scenario[] = [
  ...[oneDeviceKeepsFailing, everyLaneIsBusy, tour('servers'), sendsEndEachWay, everyAnswerComes],
  ...[fcmRefusesCampaigns, scriptHelpsAndEnds, approvalsAreAwaited, deadlinesPassInRetries, aMoveIsSteered],
  ...[tour('library'), twoWorkersShareTheQuota, fcmIsDown, oneCampaignKeepsFailing, urgentTrafficMeetsALimit],
  ...[tour('cli'), retriesMeetFreshRows, fcmStruggles('with 429s'), workersShareLimits, oneDeviceIsFlooded],
  ...[topicsHaveTheirOwnRate, localTimesPass, nightFalls, workersDieAtCommits, optOutsMeetEachKindOfList],
  ...[peopleAreErasedOnTheirWay, aCapFollowsMessages, aBackupIsRestored, commitsGoUnanswered, theNewRouteFails],
  ...[aRolloutMeetsEveryCommand, aRolloutGrowsByItself, aMoveBetweenRegions, theNewRouteIsWrong, fcmIsOutOfReach],
  ...[theRampRisesAndRestarts, aSpreadAllowsForTheRamp, settingsComeAndGo, rowsHaveTheirOwnLanes, theProjectHalts],
  ...[aQuietWindowComes(false), aQuietWindowComes(true), workIsLeftWaiting, aDailyJobDrifts, fcmStruggles('slowly')],
];
