import { hash } from 'node:crypto';
import type { TemplateEncoder } from '../templates/variant.js';

/**
 * For a message that differs from row to row. A device may follow several of a campaign's topics or conditions, so each
 * gets a replace key of its own, or the last notification would replace the others.
 */
export function withKeyForEachBroadcast(encoder: TemplateEncoder): TemplateEncoder {
  return {
    ownLifetimeMs: encoder.ownLifetimeMs,
    ownExpiresAtMs: encoder.ownExpiresAtMs,
    encode(recipient, attempt) {
      const { kind, target } = recipient;
      if (!attempt.replaceKey || (kind !== 'topic' && kind !== 'condition')) return encoder.encode(recipient, attempt);
      const replaceKey = hash('sha256', `${attempt.replaceKey} ${kind} ${target}`, 'base64url');
      return encoder.encode(recipient, { ...attempt, replaceKey });
    },
  };
}
