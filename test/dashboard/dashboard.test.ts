// Each page's tests are in pages/. They run from this one file so that they share one browser.
import { describe } from 'vitest';
import { hasChromium } from '../support/browser.js';
import { audiencesTests } from './pages/audiences.js';
import { campaignsTests } from './pages/campaigns.js';
import { composeTests } from './pages/compose.js';
import { launchTests } from './pages/launch.js';
import { overviewTests } from './pages/overview.js';
import { peopleTests } from './pages/people.js';
import { rolloutTests } from './pages/rollout.js';
import { settingsTests } from './pages/settings.js';
import { shellTests } from './pages/shell.js';

describe.skipIf(!hasChromium())('the dashboard', () => {
  describe('shell', shellTests);
  describe('overview', overviewTests);
  describe('campaigns', campaignsTests);
  describe('compose', composeTests);
  describe('launch', launchTests);
  describe('audiences', audiencesTests);
  describe('people', peopleTests);
  describe('rollout', rolloutTests);
  describe('settings', settingsTests);
});
