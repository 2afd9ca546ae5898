import { expect } from 'vitest';
import { engineRig } from '../engine/rig.js';
import { settlerFor } from '../support/settle.js';

export const saying = (title, more = {}) => ({ notification: { title }, ...more });

/** Workers on one store and a virtual clock, with every request that has reached FCM. */
export async function screensFor(context, { workers = 1, settings = {}, fcm = {}, timing = {} } = {}) {
  const rig = await engineRig(context, settings, { timing, fcm: { latencyMs: 40, ...fcm } });
  const settle = settlerFor(context, rig.clock);
  const requests = [];
  rig.world.fcm.watchers.push((body, { status }, atMs) => {
    const { message } = JSON.parse(body);
    requests.push({ token: message.token, title: message.notification.title, message, status, atMs });
  });
  const services = [rig.service];
  while (services.length < workers) services.push(await rig.open());
  for (const service of services) await service.start();
  const titlesOf = (token, of = requests) => of.filter((one) => one.token === token).map(({ title }) => title);
  const shown = (token) =>
    titlesOf(
      token,
      requests.filter(({ status }) => status === 200),
    );
  return {
    ...rig,
    services,
    requests,
    /** The titles that a device was given, in order. */
    shown,
    /** The different stories that these devices were told, each as its titles with commas. */
    stories: (tokens) => [...new Set(tokens.map((token) => shown(token).join()))].sort(),
    setFaults: (...faults) => rig.world.fcm.model.update({ faults }),
    /** A campaign whose id is its title. */
    send: (title, tokens, options = {}) => rig.launch(tokens, { id: title, message: saying(title), ...options }),
    /** No request with one of these titles reached FCM after one with a later title, for the same device. */
    expectInOrder(tokens, order) {
      for (const token of tokens) {
        const places = titlesOf(token).map((title) => order.indexOf(title));
        expect(places, token).toEqual(places.toSorted((a, b) => a - b));
      }
    },
    /** Time must pass for the workers to let go of the old message. */
    amend: (id, message, options = { replaceSent: true }) => settle(rig.service.amend(id, message, options)),
  };
}
