// Run with --no-experimental-require-module, so that `require` loads the CommonJS form.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import * as imported from 'pushpace';
import * as importedAdmin from 'pushpace/admin';

const require = createRequire(import.meta.url);
const required = require('pushpace');
const requiredAdmin = require('pushpace/admin');

assert.notEqual(required.PushpaceError, imported.PushpaceError);
assert.deepEqual(Object.keys(required).sort(), Object.keys(imported));
await assert.rejects(required.createSender(null), imported.PushpaceError);
await assert.rejects(imported.createSender(null), required.PushpaceError);
assert.throws(() => requiredAdmin.getMessaging(null), importedAdmin.FirebaseMessagingError);
assert.ok(!(new required.PushpaceError('closed', '') instanceof imported.UnfinishedSendError));
assert.ok(!(new Error('other') instanceof imported.PushpaceError));
