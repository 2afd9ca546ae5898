import { randomBytes } from 'node:crypto';
import { readOptions } from '../../contract/declare.js';
import { invalid, PushpaceError } from '../../contract/errors.js';
import { digestOfKey } from '../../contract/key-digest.js';
import {
  type KeyInfo,
  type KeyOptions,
  type KeyRights,
  keyName,
  keyOptions,
  maxKeys,
  type NewKey,
} from '../../contract/keys.js';
import { lanes } from '../../contract/states.js';
import { optional } from '../../contract/values.js';
import { deleteApiKey, insertApiKey, listApiKeys, type StoredKey } from '../../store/access/api-keys.js';
import type { Context } from '../context.js';

/** By this a person, or a scanner of secrets, can tell what the key is. */
const keyPrefix = 'ppk_';

const readKeyName = (name: unknown) => optional('name', name ?? '', keyName.read) as string;

function readRights(options: KeyOptions): Omit<KeyRights, 'name'> {
  const read = readOptions('an option of a key', keyOptions, options);
  const { scope = 'send', projects, priority, denyTopics = false } = read;
  if (projects?.length === 0) throw invalid('projects: must name a project, or be left out', { option: 'projects' });
  if (denyTopics && scope !== 'send') throw invalid('`denyTopics` is for a send key', { option: 'denyTopics' });
  if (priority !== undefined && scope !== 'send' && scope !== 'admin')
    throw invalid('`priority` is for a key that can send', { option: 'priority' });
  return { scope, projects, priority: priority === undefined ? undefined : lanes[priority], denyTopics };
}

export function keyOperations(context: Context) {
  const { db } = context.scope;
  return {
    keys: async (): Promise<KeyInfo[]> => (await listApiKeys(db.sql)).map(({ digest, ...info }) => info),

    /** For a server, which checks its callers against them. */
    keysWithDigests: (): Promise<StoredKey[]> => listApiKeys(db.sql),

    async addKey(given: string, options: KeyOptions = {}): Promise<NewKey> {
      const name = readKeyName(given);
      const rights = readRights(options);
      const key = keyPrefix + randomBytes(24).toString('base64url');
      const info = { name, ...rights, createdAtMs: db.now(), createdBy: context.actor() };
      await db.write(async (trx) => {
        if ((await listApiKeys(trx)).length >= maxKeys) throw invalid(`A store holds at most ${maxKeys} keys`);
        if (!(await insertApiKey(trx, { ...info, digest: digestOfKey(key) })))
          throw new PushpaceError('conflict', `There is a key named "${name}". Revoke it, or choose another name`);
        await context.audit(trx, { action: 'addKey', subject: name, details: rights, allProjects: true });
      });
      return { ...info, key };
    },

    async revokeKey(given: string): Promise<void> {
      const name = readKeyName(given);
      await db.write(async (trx) => {
        if (!(await deleteApiKey(trx, name))) throw new PushpaceError('not-found', `There is no key named "${name}"`);
        await context.audit(trx, { action: 'revokeKey', subject: name, allProjects: true });
      });
    },
  };
}
