import { hash } from 'node:crypto';

/** What is kept of a server's key. A named key is 192 random bits, so it needs no slow hash to withstand guessing. */
export const digestOfKey = (key: string): string => hash('sha256', key, 'base64url');
