// Each page's tests are in pages/. They run from this one file so that they share one browser.
import { describe } from 'vitest';
import { hasChromium } from '../support/browser.js';
import { accessTests } from './pages/access.js';
import { audiencesTests } from './pages/audiences.js';
import { campaignsTests } from './pages/campaigns.js';
import { capsTests } from './pages/caps.js';
import { composeTests } from './pages/compose.js';
import { erasureTests } from './pages/erasure.js';
import { launchTests } from './pages/launch.js';
import { overviewTests } from './pages/overview.js';
import { peopleTests } from './pages/people.js';
import { promisesTests } from './pages/promises.js';
import { rolloutTests } from './pages/rollout.js';
import { settingsTests } from './pages/settings.js';
import { shellTests } from './pages/shell.js';
import { slipsTests } from './pages/slips.js';

/** Each line runs beside the others, which fills the time that a test spends waiting. More would only compete for the CPU. */
const lines = [
  { shell: shellTests, launch: launchTests, rollout: rolloutTests, people: peopleTests },
  { compose: composeTests, settings: settingsTests, caps: capsTests, access: accessTests, slips: slipsTests },
  {
    overview: overviewTests,
    campaigns: campaignsTests,
    audiences: audiencesTests,
    erasure: erasureTests,
    promises: promisesTests,
  },
];

describe.skipIf(!hasChromium())('the dashboard', { timeout: 120_000 }, () => {
  for (const [index, pages] of lines.entries())
    describe(`line ${index + 1}`, { concurrent: true }, () => {
      for (const [name, tests] of Object.entries(pages)) describe(name, { concurrent: false }, tests);
    });
});
