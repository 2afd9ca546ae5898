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
import { deleteApiKey, insertApiKey, listApiKeys, type StoredKey, setLastUse } from '../../store/access/api-keys.js';
import type { Database } from '../../store/database.js';
import { listScopes } from '../../store/scope.js';
import type { Context } from '../context.js';

/** By this a person, or a scanner of secrets, can tell what the key is. */
const keyPrefix = 'ppk_';

const readKeyName = (name: unknown) => optional('name', name ?? '', keyName.read) as string;

function readRights(options: KeyOptions, nowMs: number): Omit<KeyRights, 'name' | 'owner'> {
  const read = readOptions('an option of a key', keyOptions, options);
  const { scope = 'send', projects, priority, denyTopics = false, expires } = read;
  if (projects?.length === 0) throw invalid('projects: must name a project, or be left out', { option: 'projects' });
  if (denyTopics && scope !== 'send') throw invalid('`denyTopics` is for a send key', { option: 'denyTopics' });
  if (priority !== undefined && scope !== 'send' && scope !== 'admin')
    throw invalid('`priority` is for a key that can send', { option: 'priority' });
  const expiresAtMs = expires === undefined ? undefined : nowMs + expires;
  return { scope, projects, priority: priority === undefined ? undefined : lanes[priority], denyTopics, expiresAtMs };
}

/** A key works only for the projects of its own store. */
async function checkStoreHas(db: Database, projects: string[]): Promise<void> {
  const known = new Set((await listScopes(db)).map(({ project }) => project));
  const missing = projects.find((project) => !known.has(project));
  if (missing === undefined) return;
  throw invalid(
    `The store ${db.dialect.label} has no project "${missing}", so the key would never work. It has ${[...known].join(', ') || 'none yet'}. Add the key to that project's own store, once a server has started on it`,
    { option: 'projects' },
  );
}

export function keyOperations(context: Context) {
  const { db } = context.scope;
  return {
    keys: async (): Promise<KeyInfo[]> => (await listApiKeys(db.sql)).map(({ digest, ...info }) => info),

    /** For a server, which checks its callers against them. */
    keysWithDigests: (): Promise<StoredKey[]> => listApiKeys(db.sql),

    /** For a server, when the key with this digest has just been used. */
    noteKeyUse: (digest: string): Promise<void> => db.write((trx) => setLastUse(trx, digest, db.now())),

    async addKey(given: string, options: KeyOptions = {}): Promise<NewKey> {
      const name = readKeyName(given);
      const createdAtMs = db.now();
      const rights = readRights(options, createdAtMs);
      if (rights.projects) await checkStoreHas(db, rights.projects);
      const key = keyPrefix + randomBytes(24).toString('base64url');
      // Nobody becomes a second person by making a key. Whoever has the store itself could do anything anyway.
      const owner = context.caller()?.owner ?? name;
      const info = { name, owner, ...rights, createdAtMs, createdBy: context.actor() };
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
