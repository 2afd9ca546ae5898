import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { actingAs } from '../../src/client/acting-as.js';
import { Callers } from '../../src/service/access/callers.js';

test('operations that overlap each learn their own caller, and one called directly has none', async () => {
  const callers = new Callers();
  const client = {
    async pause(id) {
      for (let turn = 0; turn < id.length; turn++) await nextTurn();
      return `${id} by ${callers.current?.name}`;
    },
  };
  const service = { ...client, callAs: callers.callsOn(client) };
  const pausing = [
    actingAs(service, { name: 'ops' }).pause('slowest'),
    actingAs(service, { name: 'cron' }).pause('a'),
    service.pause('bb'),
  ];
  expect(await Promise.all(pausing)).toEqual(['slowest by ops', 'a by cron', 'bb by undefined']);
  expect(await actingAs(service, { name: 'ops' }).pause('later')).toBe('later by ops');
});
