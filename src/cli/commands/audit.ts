import type { Command } from 'commander';
import { auditOptions } from '../../contract/audit.js';
import { toLook, withClient } from '../open-client.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { clockTime, tableLines } from '../terminal/words.js';

const maxDetailChars = 80;

export function register(program: Command): void {
  addOptions(storeCommand(program, 'audit', 'show who changed what, the newest first'), auditOptions).action(list);
}

function detailWords(details: object): string {
  const words = Object.entries(details)
    .map(([name, value]) => `${name} ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join(', ');
  return words.length > maxDetailChars ? `${words.slice(0, maxDetailChars)}…` : words;
}

function list(flags: object, command: Command): Promise<void> {
  return withClient(command, toLook(undefined, { mayBeEmpty: true }), async (client) => {
    const entries = await client.audit(pickOptions(auditOptions, flags));
    const rows = entries.map(({ id, at, actor, action, subject, details }) => [
      String(id),
      clockTime(Date.parse(at), true),
      actor,
      action,
      subject,
      detailWords(details),
    ]);
    const columns = ['Id', 'When', 'Who', 'Action', 'Subject', 'Details'];
    print({ entries }, ...(await tableLines({ columns, rows }, 'No changes are recorded.')));
  });
}
