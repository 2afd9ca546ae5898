// Some people's entries in the lists that outlive campaigns: the dead tokens and the opt-outs.
import type { Suppression } from '../../contract/suppressions.js';
import { breathe, slices } from '../database.js';
import { type OwnedDeadToken, readDeadNear } from '../people/dead.js';
import { isHashed } from '../people/hashed-names.js';
import { suppressionDigestOf, suppressionsWith } from '../people/suppressions.js';
import type { Scope } from '../scope.js';
import type { People } from './people.js';

const namesPerRead = 200;

export async function findDead(scope: Scope, people: People): Promise<OwnedDeadToken[]> {
  const near = new Map<string, OwnedDeadToken>();
  for (const names of slices(people.names, namesPerRead)) {
    for (const token of await readDeadNear(scope, names)) near.set(token.target, token);
    await breathe();
  }
  return people.among([...near.values()], (token) => ({ ...token, kind: 'token' }));
}

/** Those that still name them. */
export async function findSuppressions(scope: Scope, people: People): Promise<Suppression[]> {
  const near = await suppressionsWith(scope.db.sql, scope, people.names.map(suppressionDigestOf));
  const plain = near.filter(({ who }) => !isHashed(who));
  return people.among(plain, ({ who }) => ({ kind: 'token', target: who, userId: who }));
}
