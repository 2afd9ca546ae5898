import { readOptions } from '../../../contract/declare.js';
import { invalid } from '../../../contract/errors.js';
import * as kinds from '../../../contract/kinds.js';
import {
  type FoundMessage,
  type Lookup,
  type LookupOptions,
  lookupOptions,
  type SavedRow,
} from '../../../contract/lookup.js';
import type { Suppression } from '../../../contract/suppressions.js';
import { optional } from '../../../contract/values.js';
import { findDead } from '../../../store/erasure/lists.js';
import { People } from '../../../store/erasure/people.js';
import { namesOf } from '../../../store/people/digests.js';
import { findBlocks } from '../../../store/people/lookup.js';
import { SuppressedSet } from '../../../store/people/suppression-screen.js';
import { suppressionDigestOf, suppressionsWith } from '../../../store/people/suppressions.js';
import type { Row } from '../../../store/rows/row.js';
import type { Scope } from '../../../store/scope.js';
import { findUnindexed, singleBlocksIn } from '../../../store/singles/recipients.js';
import { waitingReader } from '../../campaigns/waiting.js';
import type { Context } from '../../context.js';
import { allowancesOf } from '../caps/standing.js';
import { searchCampaigns } from './campaigns.js';
import { searchSaved } from './saved.js';
import { searchSingles } from './singles.js';
import { Timeline } from './timeline.js';

const defaultLimit = 200;

type Person = Pick<Row, 'target' | 'userId'>;

async function suppressionsOf(scope: Scope, people: readonly Person[]): Promise<Suppression[]> {
  const digests = people.flatMap(namesOf).map(suppressionDigestOf);
  const near = new SuppressedSet(await suppressionsWith(scope.db.sql, scope, digests));
  return [...new Set(people.flatMap((person) => near.of(person)))].sort((a, b) => b.id - a.id);
}

const personOf = ({ target, userId }: FoundMessage | SavedRow): Person[] =>
  target ? [{ target, userId: userId ?? undefined }] : [];

export function lookupOperations(context: Context) {
  const { scope } = context;
  return {
    async lookup(given: string, options: LookupOptions = {}): Promise<Lookup> {
      const who = optional('who', given, kinds.who.read);
      if (who === undefined) throw invalid('who: must be a token, installation ID, user id or send key');
      const { since, limit = defaultLimit } = readOptions('an option of a lookup', lookupOptions, options);
      const timeline = new Timeline(since === undefined ? 0 : scope.db.now() - since, limit);

      const unindexed = await findUnindexed(scope, who);
      const matches = await findBlocks(scope, who);
      await searchSingles(scope, who, [...unindexed, ...singleBlocksIn(matches)], timeline);
      const waitingOf = waitingReader(context);
      for (const single of timeline.messages) single.waiting = await waitingOf(single);
      await searchCampaigns(scope, who, matches, timeline, waitingOf);
      const { messages, more } = timeline;
      const saved = await searchSaved(scope, who, limit + 1);
      const savedRows = saved.slice(0, limit);
      const found = [...messages, ...savedRows].flatMap(personOf);
      const targets = [who, ...found.map(({ target }) => target)];
      const dead = await findDead(scope, new People({ targets, userIds: [who] }));
      return {
        messages,
        more: more || saved.length > limit,
        savedRows,
        suppressions: await suppressionsOf(scope, [{ target: who }, ...found, ...dead]),
        deadTokens: dead.map(({ userId, ...token }) => token),
        allowances: await allowancesOf(scope, who, messages),
      };
    },
  };
}
