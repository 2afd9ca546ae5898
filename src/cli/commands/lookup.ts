import type { Command } from 'commander';
import type { Allowance } from '../../contract/caps.js';
import { type FoundMessage, type LookupOptions, lookupOptions } from '../../contract/lookup.js';
import { capWords } from '../../report/caps.js';
import { toLook, withClient } from '../open-client.js';
import { addOptions, pickOptions, storeCommand } from '../settings.js';
import { print } from '../terminal/output.js';
import { briefTarget, clockTime, counted, placeWords, shortened, tableLines } from '../terminal/words.js';

export function register(program: Command): void {
  const command = storeCommand(program, 'lookup', "show one person's messages, across campaigns and single sends");
  addOptions(command, lookupOptions).argument('<who>', 'a token, installation ID, user id or send key').action(lookup);
}

function outcomeWords({ outcome, reason, attempts, maybeSent, dryRun, waiting }: FoundMessage): string {
  const wait = waiting && waiting.kind + (waiting.untilMs ? ` until ${clockTime(waiting.untilMs)}` : '');
  const notes = [
    wait,
    reason,
    attempts > 1 && counted(attempts, 'attempt'),
    maybeSent && 'maybe sent',
    dryRun && 'dry run',
  ];
  const shown = notes.filter(Boolean).join(', ');
  return shown ? `${outcome} (${shown})` : outcome;
}

function textOf({ message }: FoundMessage): string {
  if (!message) return '-';
  const { title, body } = message.notification ?? {};
  return shortened([title, body].filter(Boolean).join(': ') || JSON.stringify(message), 60);
}

const toRow = (found: FoundMessage): string[] => [
  found.sentAt === null ? '-' : clockTime(Date.parse(found.sentAt), true),
  found.campaign ?? `single send ${found.id}`,
  outcomeWords(found),
  found.target === null ? '-' : briefTarget(found.target),
  found.userId ?? '-',
  textOf(found),
];

function allowanceLines({ who, cap, usedBy, fullUntil }: Allowance): string[] {
  const until = fullUntil === null ? '' : `, and is capped until ${clockTime(Date.parse(fullUntil), true)}`;
  return [
    `${briefTarget(who)} has had ${usedBy.length} of ${capWords(cap)}${until}:`,
    ...usedBy.map(({ campaign, id, at }) => `  ${clockTime(Date.parse(at), true)}  ${campaign ?? `single send ${id}`}`),
  ];
}

function lookup(who: string, flags: LookupOptions, command: Command): Promise<void> {
  return withClient(command, toLook(), async (client) => {
    const found = await client.lookup(who, pickOptions(lookupOptions, flags));
    const table = {
      columns: ['Sent', 'Campaign', 'Outcome', 'Target', 'User', 'Message'],
      rows: found.messages.map(toRow),
    };
    const within = flags.since === undefined ? '' : ` in the last ${flags.since}`;
    const nothing = `No message to "${briefTarget(who)}"${within} is kept for ${placeWords(client)}. Single sends are kept for a day.`;
    print(
      found,
      ...(await tableLines(table, nothing)),
      ...(found.more ? ['There are older ones too. Raise --limit to see them.'] : []),
      ...found.allowances.flatMap(allowanceLines),
      ...found.savedRows.map(
        ({ audience, target, file, row }) =>
          `${briefTarget(target)} is in the saved audience ${audience}, from ${file}:${row}.`,
      ),
      ...found.deadTokens.map(
        ({ target, reason, atMs }) =>
          `${briefTarget(target)} has been known to be dead (${reason}) since ${clockTime(atMs)}.`,
      ),
      ...found.suppressions.map(
        ({ who, category, at }) =>
          `${briefTarget(who)} has been suppressed for ${category ?? 'everything'} since ${clockTime(Date.parse(at))}.`,
      ),
    );
  });
}
