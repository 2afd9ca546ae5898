// Faults that the checker must catch, by name. Each is one edit or several: `find` must be in `file` exactly once, and
// `put` takes its place in the bundle. scripts/plant-faults.js tries them all.

import { campaignFaults } from './campaigns.js';
import { capFaults } from './caps.js';
import { engineFaults } from './engine.js';
import { erasureFaults } from './erasure.js';
import { interfaceFaults } from './interfaces.js';
import { paceFaults } from './pace.js';
import { pacingFaults } from './pacing.js';
import { peopleFaults } from './people.js';
import { readingFaults } from './readings.js';
import { replacingFaults } from './replacing.js';
import { wholeStoreFaults } from './whole-store.js';

export const faults = {
  ...engineFaults,
  ...campaignFaults,
  ...peopleFaults,
  ...capFaults,
  ...erasureFaults,
  ...interfaceFaults,
  ...replacingFaults,
  ...wholeStoreFaults,
  ...paceFaults,
  ...pacingFaults,
  ...readingFaults,
};
