// Each page's tests are in pages/. They run from this one file so that they share one browser.
import { describe } from 'vitest';
import { hasChromium } from '../support/browser.js';
import { campaignsTests } from './pages/campaigns.js';
import { composeTests } from './pages/compose.js';
import { settingsTests } from './pages/settings.js';
import { shellTests } from './pages/shell.js';

describe.skipIf(!hasChromium())('the dashboard', () => {
  describe('shell', shellTests);
  describe('campaigns', campaignsTests);
  describe('compose', composeTests);
  describe('settings', settingsTests);
});
