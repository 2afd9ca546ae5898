import type { Command } from 'commander';
import type { ApprovalPlan } from '../../contract/approvals.js';
import { invalid } from '../../contract/errors.js';
import { formatRate } from '../../report/format.js';
import { counted, formatCount } from '../../text/numbers.js';
import { type ServiceClient, toLook, withClient } from '../open-client.js';
import { commandLine, storeCommand } from '../settings.js';
import { exitCodes, print, say } from '../terminal/output.js';
import { inCommands } from '../terminal/vocabulary.js';
import { clockTime, type Fact, factLines, placeWords, statusLines } from '../terminal/words.js';

export function register(program: Command): void {
  storeCommand(program, 'approve', "read a waiting campaign's plan, and approve it")
    .argument('<id>', 'a campaign')
    .option('--plan-id <id>', 'approve the plan that was shown with this id, and do not ask')
    .action(approve);
}

/** No message is cut short, since whoever approves one must be able to read it all. */
function planLines(client: ServiceClient, plan: ApprovalPlan): string[] {
  const { status, message, earlierMessage, options, expiresAtMs } = plan;
  const facts: [string, string | false | undefined][] = [
    ['Project', placeWords(client)],
    ['Asked by', status.approval?.askedBy.map(({ name }) => name).join(', ')],
    ['To send', `${formatCount(status.pending)} of ${counted(status.total, 'row')}, from ${plan.files.join(', ')}`],
    ['Where', options.where?.join(', ')],
    ['Corrects', status.corrects],
    ['Category', status.category],
    ['Replace key', status.replaceKey],
    ['Lane', status.priority + (status.rate === undefined ? '' : `, at most ${formatRate(status.rate)}`)],
    ['Starts', status.startsAtMs > Date.now() ? clockTime(status.startsAtMs) : 'once it is approved'],
    ['Local time', options.atLocal],
    ['Night hours', options.nightHours],
    ['Expires', expiresAtMs !== undefined && clockTime(expiresAtMs)],
    ['At most once', options.atMostOnce && 'yes'],
    ['Message', message !== null && JSON.stringify(message)],
    ['Before', earlierMessage !== undefined && JSON.stringify(earlierMessage)],
    ...plan.samples.map(({ at, target, message }): Fact => ['Sample', `${target ?? at}: ${JSON.stringify(message)}`]),
  ];
  const warnings = plan.warnings.map((text) => `Warning: ${inCommands(text, status.id)}`);
  return [...factLines(facts.filter((fact): fact is Fact => Boolean(fact[1]))), ...warnings];
}

/** Shows the plan, and resolves with its id if the person agrees to it. With no terminal, it says how to. */
async function readAndAgree(client: ServiceClient, id: string, command: Command): Promise<string | undefined> {
  const plan = await client.approvalPlan(id);
  if (!process.stderr.isTTY) {
    print(plan, ...planLines(client, plan));
    say(
      `Nothing is approved yet. To approve this plan: ${commandLine(command, 'approve', id, '--plan-id', plan.planId)}`,
    );
    process.exitCode = exitCodes.refused;
    return undefined;
  }
  say(...planLines(client, plan));
  const { confirm } = await import('../terminal/confirm.js');
  if (await confirm(`Approve it for ${counted(plan.status.pending, 'recipient')}?`)) return plan.planId;
  throw invalid('Not confirmed. Nothing was approved');
}

function approve(id: string, flags: { planId?: string }, command: Command): Promise<void> {
  return withClient(command, toLook(id), async (client) => {
    const planId = flags.planId ?? (await readAndAgree(client, id, command));
    if (planId === undefined) return;
    const status = await client.approve(id, planId);
    print(status, `Approved ${id}.`, ...statusLines(status));
  });
}
