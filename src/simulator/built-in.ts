// The guide's five spikes, and three kinds of trouble. Google does not publish FCM's capacity, so those are assumptions.
import type { ScenarioFile } from './scenario.js';

/** A twentieth of the default, so that each takes seconds. The ramp takes as long at either. */
const quotaPerMinute = 30_000;
const settings = { quotaPerMinute };
const noQuietWindows = { quotaPerMinute, quietWindows: false };

export const builtInScenarios: Record<string, ScenarioFile> = {
  'on-the-hour': {
    title: 'On the hour',
    description:
      'A campaign starts at 10:00 sharp, like everyone else’s. For two minutes FCM has room for 100 of our requests a second.',
    start: '2027-03-01T10:00:00Z',
    duration: '15m',
    settings,
    campaigns: [{ recipients: 60_000 }],
    periods: [{ label: 'everyone sends', to: '2m', capacity: 100, answer: 'overloaded' }],
  },
  'retry-storm': {
    title: 'Retry amplification',
    description:
      'For two minutes FCM can serve 150 requests a second, and answers the rest with 503. Each retry adds to the load.',
    duration: '15m',
    settings,
    campaigns: [{ recipients: 60_000 }],
    periods: [{ label: 'FCM overloaded', from: '10s', to: '130s', capacity: 150 }],
  },
  'abrupt-shift': {
    title: 'An abrupt shift',
    description: 'Traffic arrives where there was none. FCM needs a minute to grow from 50 requests a second to 600.',
    duration: '15m',
    settings,
    campaigns: [{ recipients: 60_000 }],
    periods: [{ label: 'FCM scaling up', to: '1m', capacity: [50, 600], answer: 'overloaded' }],
  },
  'front-loading': {
    title: 'Quota front-loading',
    description: 'FCM is healthy, and the campaign is four times the quota of a minute.',
    duration: '15m',
    settings,
    campaigns: [{ recipients: 120_000 }],
  },
  'special-event': {
    title: 'A special event',
    description:
      'Around midnight on New Year’s Eve FCM has room for 50 of our requests a second. A blackout holds the campaign, and 10 urgent messages a second go on.',
    start: '2027-12-31T23:56:00Z',
    duration: '30m',
    settings: { quotaPerMinute, blackouts: [{ from: '2027-12-31T23:57:00Z', to: '2028-01-01T00:04:00Z' }] },
    campaigns: [{ recipients: 60_000, at: '1m' }],
    singles: [{ perSecond: 10, priority: 'urgent', to: '10m' }],
    periods: [{ label: 'New Year', from: '1m', to: '8m', capacity: 50, answer: 'overloaded' }],
  },
  outage: {
    title: 'An outage',
    description: 'FCM answers every request with 503 for ten minutes.',
    duration: '40m',
    settings: noQuietWindows,
    campaigns: [{ recipients: 100_000 }],
    periods: [{ label: 'outage', from: '80s', to: '680s', errors: 1 }],
  },
  brownout: {
    title: 'A brownout',
    description: 'For five minutes FCM can serve half of our ceiling, answers the rest with 503, and takes 300 ms.',
    duration: '20m',
    settings,
    campaigns: [{ recipients: 150_000 }],
    periods: [{ label: 'brownout', from: '90s', to: '390s', capacity: 240, latency: '300ms' }],
  },
  'shared-quota': {
    title: 'A shared quota',
    description: 'Another sender, which we cannot see, uses 40% of the project’s quota.',
    duration: '30m',
    settings: noQuietWindows,
    campaigns: [{ recipients: 150_000 }],
    periods: [{ label: 'another sender', otherSenderShare: 0.4 }],
  },
};
