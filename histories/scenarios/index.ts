// Some promises only come to bear on a fleet that is saturated, large or left alone for long, which chance seldom gives.
// Each scenario sets one such scene with nothing else in it. The judge is the same as for any other history.

import { aBackupIsRestored, commitsGoUnanswered, workersDieAtCommits } from './failures.js';
import { scriptHelpsAndEnds, sendsEndEachWay, tour } from './interfaces.js';
import {
  aCapFollowsMessages,
  approvalsAreAwaited,
  optOutsMeetEachKindOfList,
  peopleAreErasedOnTheirWay,
} from './people.js';
import type { Scenario } from './scenario.js';
import {
  deadlinesPassInRetries,
  everyAnswerComes,
  everyLaneIsBusy,
  fcmRefusesEverything,
  fcmStruggles,
  flood,
  localTimesPass,
  nightFalls,
  oneDeviceKeepsFailing,
  quotaRunsOut,
  retriesMeetFreshRows,
  rolloutIsSteered,
  theNewRouteFails,
  workersShareLimits,
} from './sending.js';

export const scenarios: Scenario[] = [
  ...[oneDeviceKeepsFailing('campaign'), everyLaneIsBusy, tour('servers'), sendsEndEachWay, everyAnswerComes],
  ...[fcmRefusesEverything, scriptHelpsAndEnds, approvalsAreAwaited, deadlinesPassInRetries, rolloutIsSteered('move')],
  ...[tour('library'), quotaRunsOut, fcmStruggles(1), oneDeviceKeepsFailing('singles'), rolloutIsSteered('grow')],
  ...[tour('cli'), retriesMeetFreshRows, fcmStruggles(0.45), workersShareLimits, flood('phone', 245)],
  ...[flood('topic:news', 115), localTimesPass, nightFalls, workersDieAtCommits, optOutsMeetEachKindOfList],
  ...[peopleAreErasedOnTheirWay, aCapFollowsMessages, aBackupIsRestored, commitsGoUnanswered, theNewRouteFails],
];
