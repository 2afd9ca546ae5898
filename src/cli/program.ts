// Runs the command that the process was started with.
import { Command, CommanderError } from 'commander';
import { ownVersion } from '../runtime/installation.js';
import { tuneHeap } from './heap.js';
import { exitCodes, printJson, reportError, say, wantsJson } from './terminal/output.js';

/** In the order of the help. Only the file of the command that is run gets loaded. */
const commandFiles = {
  send: () => import('./commands/send.js'),
  plan: () => import('./commands/plan.js'),
  status: () => import('./commands/status.js'),
  approve: () => import('./commands/approve.js'),
  pause: () => import('./commands/pause.js'),
  resume: () => import('./commands/resume.js'),
  cancel: () => import('./commands/cancel.js'),
  rate: () => import('./commands/rate.js'),
  amend: () => import('./commands/amend.js'),
  results: () => import('./commands/results.js'),
  lookup: () => import('./commands/lookup.js'),
  suppress: () => import('./commands/suppress.js'),
  caps: () => import('./commands/caps.js'),
  erase: () => import('./commands/erase.js'),
  delete: () => import('./commands/delete.js'),
  audience: () => import('./commands/audience.js'),
  dead: () => import('./commands/dead.js'),
  usage: () => import('./commands/usage.js'),
  audit: () => import('./commands/audit.js'),
  keys: () => import('./commands/keys.js'),
  store: () => import('./commands/store.js'),
  serve: () => import('./commands/serve.js'),
  worker: () => import('./commands/worker.js'),
  rollout: () => import('./commands/rollout.js'),
  doctor: () => import('./commands/doctor.js'),
  demo: () => import('./commands/demo.js'),
  emulator: () => import('./commands/emulator.js'),
  simulate: () => import('./commands/simulate.js'),
} satisfies Record<string, () => Promise<{ register(program: Command): void }>>;

function addJsonOption(command: Command): void {
  for (const inner of command.commands) addJsonOption(inner);
  if (command.commands.length === 0 && !command.options.some(({ long }) => long === '--json'))
    command.optionsGroup('Options:').option('--json', 'print one JSON value on stdout');
}

async function main(): Promise<void> {
  const program = new Command('pushpace')
    .description('Send push notifications through FCM at volume: paced, ramped, retried, and nothing lost.')
    .version(ownVersion())
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      outputError: (text) => say(`pushpace: ${usageWords(text)}`),
      ...(wantsJson && { writeOut: (text: string) => void process.stderr.write(text) }),
    })
    .addHelpText('after', '\nTry it with no Google account: pushpace demo');
  const named = Object.entries(commandFiles).filter(([name]) => name === process.argv[2]);
  const loading = (named.length > 0 ? named : Object.entries(commandFiles)).map(([, load]) => load());
  for (const { register } of await Promise.all(loading)) register(program);
  addJsonOption(program);
  await program.parseAsync();
}

const usageWords = (text: string) =>
  text
    .replace(/^error: /, '')
    .trim()
    .replaceAll('\n', ' ');

tuneHeap();

// A reader that has gone, such as `head` or a closed terminal, must not stop a campaign.
process.stderr.on('error', () => {});
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE' && error.code !== 'EIO') reportError(error);
});
process.on('uncaughtException', (error) => {
  reportError(error);
  // Whatever was taken is in the store, as after any crash.
  process.exit(exitCodes.resumable);
});

main().catch((error: unknown) => {
  if (!(error instanceof CommanderError)) return reportError(error);
  if (error.exitCode === 0) return printJson({});
  const message = error.code === 'commander.help' ? 'Name a command' : usageWords(error.message);
  printJson({ error: { code: 'invalid-input', message } });
  process.exitCode = exitCodes.refused;
});
