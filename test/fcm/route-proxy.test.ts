import { describe, expect } from 'vitest';
import { resolveSettings } from '../../src/contract/settings.js';
import { connect } from '../../src/service/connect.js';
import { test } from './rig.js';

describe.concurrent("the login for a rollout's proxy", () => {
  test.for([
    [
      'comes from routeProxies',
      (address, whole) => [{ PUSHPACE_ROUTE_PROXIES: `http://127.0.0.1:1,${whole}` }, address],
    ],
    ["comes from the process's own proxy", (address, whole) => [{ PUSHPACE_PROXY: whole }, address]],
    ['is still read from a route that format 1 stored', (_, whole) => [{}, whole]],
  ])('%s', async ([, given], { rig }) => {
    const fcm = await rig.emulator();
    const { url, targets } = await rig.proxy('me:s3cret');
    const [env, proxy] = given(url, url.replace('//', '//me:s3cret@'));
    const settings = resolveSettings({ env, options: { endpoint: fcm.url, threads: 0 } });
    expect(await (await connect(settings, { proxy })).probe()).toBeTypeOf('string');
    expect(targets).not.toEqual([]);
  });
});
