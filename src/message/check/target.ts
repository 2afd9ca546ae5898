import type { TargetKind } from '../../contract/states.js';
import { kindOf, refuse } from './rules.js';

const maxTokenChars = 4096;
const maxConditionChars = 8192;
const maxConditionTopics = 5;
const topicName = /^[\w.~%-]{1,900}$/;
const topicAdvice = '1 to 900 letters, digits and - _ . ~ %';

function checkCondition(condition: string): void {
  if (condition.length > maxConditionChars) refuse('condition', `must be at most ${maxConditionChars} characters`);
  let topics = 0;
  let depth = 0;
  let wantsTerm = true;
  let wellFormed = true;
  for (const [word, , topic] of condition.matchAll(/(['"])([^'"]*)\1\s*in\s+topics|&&|\|\||\S/gi)) {
    if (topic !== undefined) {
      if (!topicName.test(topic)) refuse('condition', `must name topics of ${topicAdvice}`);
      topics++;
      wellFormed &&= wantsTerm;
      wantsTerm = false;
    } else if (word === '&&' || word === '||') {
      wellFormed &&= !wantsTerm;
      wantsTerm = true;
    } else if (word === ')') {
      depth--;
      wellFormed &&= !wantsTerm && depth >= 0;
    } else {
      if (word === '(') depth++;
      wellFormed &&= wantsTerm && (word === '(' || word === '!');
    }
  }
  if (!wellFormed || wantsTerm || depth !== 0) {
    refuse('condition', "must be terms such as 'news' in topics, joined by &&, ||, ! and balanced parentheses");
  }
  if (topics > maxConditionTopics) refuse('condition', `names ${topics} topics; FCM allows ${maxConditionTopics}`);
}

/**
 * Returns the target as FCM wants it (a topic loses a leading `/topics/`), or throws.
 * Tokens have no specified form, so only FCM can say that one is malformed.
 */
export function checkTarget(kind: TargetKind, value: unknown): string {
  if (typeof value !== 'string') return refuse(kind, `must be a string, not ${kindOf(value)}`);
  if (value === '') return refuse(kind, 'is empty');
  switch (kind) {
    case 'token':
      return value.length <= maxTokenChars ? value : refuse(kind, `must be at most ${maxTokenChars} characters`);
    case 'fid':
      // FCM answers a malformed installation ID as if it were unregistered, which would condemn a misplaced token.
      return /^[\w-]{1,64}$/.test(value)
        ? value
        : refuse(kind, 'must be a Firebase installation ID; a registration token belongs in token');
    case 'topic': {
      const topic = value.startsWith('/topics/') ? value.slice('/topics/'.length) : value;
      return topicName.test(topic) ? topic : refuse(kind, `must be ${topicAdvice}`);
    }
    case 'condition':
      checkCondition(value);
      return value;
  }
}
