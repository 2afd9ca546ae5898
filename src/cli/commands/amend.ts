import type { Command } from 'commander';
import { readJsonFile } from '../../audience/formats/json-file.js';
import { type AmendmentPlan, type AmendOptions, amendOptions } from '../../contract/amendments.js';
import { invalid } from '../../contract/errors.js';
import { formatCount } from '../../report/format.js';
import { addRunOptions, type RunFlags, runCampaign, runOf, sayIfOverruled } from '../campaign/run.js';
import { type ServiceClient, toLook, withClient } from '../open-client.js';
import { settingFiles } from '../output-files.js';
import { addOptions, addSettingsAndServer, type Loaded } from '../settings.js';
import { print, say } from '../terminal/output.js';
import { inCommands } from '../terminal/vocabulary.js';
import { briefOf, counted, type Fact, factLines, placeWords, shortened } from '../terminal/words.js';
import { toCarryOn } from './resume.js';
import { maxUnasked } from './send.js';

type Flags = AmendOptions & RunFlags & { yes?: boolean };

export function register(program: Command): void {
  const command = program
    .command('amend')
    .description("correct a campaign's message")
    .argument('<id>', 'a campaign')
    .argument(
      '[message]',
      'JSON file of the corrected message; - for stdin (default with --replace-sent: the one in force)',
    );
  addRunOptions(addOptions(command, amendOptions)).option('-y, --yes', 'do not ask before more than 1,000 recipients');
  addSettingsAndServer(command).action(amend);
}

function planLines({ unchanged, unsent, toReplace, sample }: AmendmentPlan, replaceSent: boolean): string[] {
  const facts: Fact[] = [
    ['Unsent', `${formatCount(unsent)}, ${unchanged ? 'who have this message already' : 'who get the new message'}`],
  ];
  if (replaceSent) facts.push(['To replace', `${formatCount(toReplace)} so far, who got another message or may have`]);
  if (sample) facts.push(['Message', shortened(JSON.stringify(sample), 200)]);
  return factLines(facts);
}

const warningLines = (warnings: string[], id: string) => warnings.map((text) => `Warning: ${inCommands(text, id)}`);

/** Shows what will happen, and throws unless it may. */
async function agree(client: ServiceClient, id: string, plan: AmendmentPlan, replaceSent: boolean): Promise<void> {
  say(...planLines(plan, replaceSent), ...warningLines(plan.warnings, id));
  const recipients = plan.unsent + plan.toReplace;
  if (recipients <= maxUnasked) return;
  const { confirm } = await import('../terminal/confirm.js');
  if (!(await confirm(`Change the message for ${counted(recipients, 'recipient')} of ${placeWords(client)}?`)))
    throw invalid('Not confirmed. Nothing was changed');
}

async function amend(id: string, path: string | undefined, flags: Flags, command: Command): Promise<void> {
  const replaceSent = flags.replaceSent === true;
  if (path === undefined && !replaceSent) throw invalid('Give the file of the corrected message');
  const given = path === undefined ? undefined : { message: await readJsonFile(path), version: undefined };
  const sendsHere = replaceSent && !flags.detach && !flags.follow;
  const open = sendsHere ? (loaded: Loaded) => toCarryOn(id, loaded, { evenIfEnded: true }) : toLook(id);
  await withClient(command, open, async (client, loaded) => {
    const run = await runOf(command, async () => [
      ...(path === undefined ? [] : [path]),
      ...settingFiles(command, loaded),
    ]);
    if (run.results && !replaceSent && !run.follow) throw invalid('--results goes with --replace-sent or --follow');
    if (replaceSent && !sendsHere) await sayIfOverruled(client, loaded.settings);
    // With nobody to ask, a plan would only keep the old message going for longer.
    const asks = !flags.yes && process.stderr.isTTY;
    const { message, version } = given ?? (await client.campaignMessage(id));
    const options = { replaceSent, idColumn: flags.idColumn, ifVersion: flags.ifVersion ?? version };
    if (asks) {
      const plan = await client.planAmendment(id, message, options);
      await agree(client, id, plan, replaceSent);
      options.ifVersion = plan.version;
    }

    const { status, correction, warnings } = await client.amend(id, message, options);
    if (!asks) say(...warningLines(warnings, id));
    const amended = `Amended ${id}, which is ${status.state} with ${counted(status.pending, 'recipient')} pending.`;
    // A pending recipient may have had the old message from a process that died, and gets the new one in its turn.
    const who = status.pending > 0 ? 'Nobody else' : 'Nobody';
    const nobody = replaceSent && !correction ? [`${who} has an older message to replace.`] : [];
    const watched = correction ?? (run.follow && status.state === 'running' ? status : undefined);
    if (!watched) return print(briefOf(status), amended, ...nobody);
    say(amended, ...nobody);
    if (correction) say(`${correction.id} replaces the old message for ${counted(correction.total, 'recipient')}.`);
    await runCampaign(client, run, async () => ({ status: watched }));
  });
}
