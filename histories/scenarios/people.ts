// Opt-outs, caps, erasure and approvals.
import { approve } from '../operations/approvals.js';
import { saveAudience } from '../operations/audiences.js';
import { campaign } from '../operations/campaigns.js';
import { changeCap } from '../operations/caps.js';
import { erase } from '../operations/erasure.js';
import { fcmFault } from '../operations/fcm.js';
import { amend, suppress } from '../operations/on-call.js';
import { plan } from '../operations/plans.js';
import { type Scenario, send, sendSingles } from './scenario.js';

export const approvalsAreAwaited: Scenario = {
  setup: { slowdown: 1, approveAbove: 5, calmAfterMs: 4000 },
  draw(sketch) {
    const message = send(sketch, 0, 24, { rate: 4 });
    sketch.plan(300, approve, { by: 0, thinksMs: 0 });
    sketch.plan(2000, amend, { by: 0, message, version: 'mended', replaceSent: true });
    sketch.plan(4000, approve, { by: 0, thinksMs: 1000 });
    sketch.plan(4500, amend, { by: 0, message, version: 'unread', replaceSent: false });
    for (const count of [5, 6]) send(sketch, 5500, count);
  },
};

export const optOutsMeetEachKindOfList: Scenario = {
  setup: { population: 'emails', slowdown: 1 },
  draw(sketch) {
    const optOut = { by: 0, who: { first: 0, count: 8 }, namedBy: 'user id', suppressed: true } as const;
    const offer = { by: 0, displayed: true, category: 'offers', to: { saved: 'everyone' } };
    sketch.plan(0, saveAudience, { by: 0, name: 'everyone', people: { first: 0, count: 20 } });
    send(sketch, 0, 12, { userIds: 'none', category: 'offers', rate: 4 });
    sketch.plan(500, suppress, { ...optOut, category: 'offers' });
    for (const category of ['offers', 'news']) send(sketch, 1000, 4, { userIds: 'absent', category });
    sketch.plan(500, changeCap, { by: 0, category: 'surveys', perMs: 15_000, max: 1 });
    sketch.plan(1000, plan, { ...offer, message: 'planned' });
    sketch.plan(1000, campaign, { ...offer, message: 'offered' });
    // They opt back in while a worker holds their rows.
    const waverers = { ...optOut, who: { first: 107, count: 2 }, namedBy: 'token' } as const;
    send(sketch, 0, 0, { to: { first: 100, count: 9 }, rate: 1 });
    sketch.plan(300, suppress, waverers);
    sketch.plan(1500, suppress, { ...waverers, suppressed: false });
  },
};

export const peopleAreErasedOnTheirWay: Scenario = {
  setup: { population: 'names' },
  draw(sketch) {
    send(sketch, 0, 30, { rate: 2 });
    sketch.plan(1000, erase, { by: 0, who: { first: 14, count: 5 }, namedBy: 'installation ID' });
    sketch.plan(1000, erase, { by: 0, who: { first: 24, count: 5 }, namedBy: 'user id' });
  },
};

export const aCapFollowsMessages: Scenario = {
  setup: { population: 'names' },
  draw(sketch) {
    send(sketch, 0, 4, { category: 'offers' });
    sendSingles(sketch, 0, 0, { to: { first: 4, count: 2 }, category: 'offers' });
    sketch.plan(4000, changeCap, { by: 0, category: 'offers', perMs: 3_600_000, max: 1 });
    send(sketch, 16_000, 8, { category: 'offers' });
    // One person's second device is reached late, and the next message comes a period after the first device's.
    sketch.plan(0, changeCap, { by: 0, category: 'news', perMs: 15_000, max: 1 });
    sketch.plan(0, fcmFault, { answer: 'device-rate', retryAfter: 1, on: { person: 23 }, forMs: 5000 });
    for (const afterMs of [500, 20_000]) send(sketch, afterMs, 0, { to: { first: 22, count: 2 }, category: 'news' });
  },
};
