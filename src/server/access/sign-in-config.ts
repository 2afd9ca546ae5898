// The config file's `server.signIn`: whose signed tokens name people, and what each person may do.
import { z } from 'zod';

const text = z.string().trim().min(1);
const address = text.toLowerCase();

/** Whoever could change a provider's keys on their way here could sign in as anyone. */
export function isSafeToFetch(value: unknown): boolean {
  const url = URL.parse(String(value));
  return (
    url?.protocol === 'https:' ||
    (url?.protocol === 'http:' && /^(localhost|\[::1\]|127(\.\d+){3})$/.test(url.hostname))
  );
}

const safeUrl = text.refine(isSafeToFetch, 'expected an https:// address, or an http:// one on this machine');

const rule = z
  .strictObject({
    email: address.regex(/^[^@*]+@[^@*]+$/, 'expected one address. For a whole domain, use "domain"').optional(),
    domain: address.regex(/^[^@*]+$/, 'expected a name such as example.com').optional(),
    group: text.optional(),
    scope: z.enum(['admin', 'campaigns', 'read']),
    projects: z.array(text).min(1).optional(),
  })
  .refine(
    ({ email, domain, group }) => [email, domain, group].filter(Boolean).length === 1,
    'give one of "email", "domain" and "group"',
  );

export const signInConfig = z.strictObject({
  issuer: safeUrl,
  audience: text,
  jwksUrl: safeUrl.optional(),
  header: address.regex(/^[a-z0-9-]+$/, "expected a header's name").optional(),
  groupsClaim: text.optional(),
  allow: z.array(rule).min(1).max(1000),
});

export type SignInConfig = z.output<typeof signInConfig>;
