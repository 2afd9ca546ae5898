// Download tickets, for servers: one gives a ticket out, and any may be asked to honour it.
import { PushpaceError } from '../../contract/errors.js';
import { addTicket, takeTicket } from '../../store/access/tickets.js';
import type { Context } from '../context.js';

const keptMs = 60_000;
const maxTickets = 1000;

export function ticketOperations({ scope }: Context) {
  return {
    async addTicket(digest: string, keyDigest: string): Promise<void> {
      if (await addTicket(scope, digest, keyDigest, keptMs, maxTickets)) return;
      throw new PushpaceError('backlog-full', `${maxTickets} downloads are waiting already. Try again later`);
    },
    takeTicket: (digest: string): Promise<string | undefined> => takeTicket(scope, digest),
  };
}
