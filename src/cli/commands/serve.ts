import { join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { isFileStore } from '../../client/config.js';
import { messageOf } from '../../contract/errors.js';
import { namesOf } from '../../contract/settings.js';
import { holdingProcess } from '../../runtime/clock.js';
import type { Server, ServerOptions } from '../../server/index.js';
import { addSettings, loadSettings } from '../settings.js';
import { nextSignal, reloadOnHangUp } from '../signals.js';
import { printJson, say } from '../terminal/output.js';

const flags = {
  '--port <n>': 'port for HTTP/1.1 and HTTP/2; 0 takes any free one (default: 8080)',
  '--host <address>': 'address to listen on, such as 0.0.0.0 (default: 127.0.0.1)',
  '--tls-key <file>': 'PEM private key',
  '--tls-cert <file>': 'PEM certificate chain',
  '--allowed-hosts <names>': 'host names that the API and dashboard answer to, with commas between',
  '--drain-delay <duration>':
    'after SIGTERM, fail /readyz and go on serving for this long (default: 8s, or 0s on loopback)',
  '--upload-folder <path>': 'where uploads wait (default: beside a SQLite store, else the temporary folder)',
  '--log-level <level>': 'info, warn, error or silent (default: info)',
};

export function register(program: Command): void {
  const command = program
    .command('serve')
    .description('run the server: an FCM-compatible endpoint, a REST API, a dashboard and metrics')
    .addHelpText(
      'after',
      '\nKeys are never flags, which other users can see. Set PUSHPACE_API_KEY (or let one be made),\nPUSHPACE_SEND_KEYS and PUSHPACE_METRICS_KEYS, or their _FILE forms. Projects and webhooks go in the\nconfig: see docs/server.md. SIGHUP reloads keys, TLS files and webhooks.',
    );
  for (const [flag, describe] of Object.entries(flags)) {
    const option = new Option(flag, describe);
    // Kubernetes sets PUSHPACE_PORT to tcp://… for a service named pushpace.
    const { variable } = namesOf(flag);
    command.addOption(process.env[variable]?.startsWith('tcp://') ? option : option.env(variable));
  }
  addSettings(command).action(() => serve(command));
}

async function readOptions(command: Command): Promise<ServerOptions> {
  const { settings, server: config, projects, configFolder } = await loadSettings(command);
  const { keyVariables, readProjects, readServerConfig } = await import('../../server/config.js');
  const names = Object.keys(flags).map((flag) => namesOf(flag).camelCase);
  const options = await readServerConfig(config, configFolder, {
    ...Object.fromEntries(names.map((name) => [name, command.getOptionValue(name)])),
    ...(await keyVariables()),
  });
  const storeFile = isFileStore(settings.store) ? resolve(settings.store) : undefined;
  const dataFolder = (await import('env-paths')).default('pushpace', { suffix: '' }).data;
  const keyFile = options.apiKey ? undefined : `${storeFile ?? join(dataFolder, 'pushpace.db')}.api-key`;
  return {
    uploadFolder: storeFile && `${storeFile}.uploads`,
    ...options,
    settings: readProjects(projects, configFolder, settings),
    keyFile,
  };
}

async function reload(command: Command, server: Server): Promise<void> {
  try {
    const result = await server.reload(await readOptions(command));
    if (Object.keys(result.failed).length > 0) server.log.error(result, 'not all reloaded');
    else server.log[result.needRestart.length > 0 ? 'warn' : 'info'](result, 'reloaded');
  } catch (error) {
    server.log.error({ cause: messageOf(error) }, 'not reloaded');
  }
}

async function serve(command: Command): Promise<void> {
  const reloads = reloadOnHangUp();
  const options = await readOptions(command);
  const { keyFile } = options;
  const server = await (await import('../../server/index.js')).startServer(options);
  reloads.start(() => reload(command, server));
  const signal = nextSignal();
  printJson({ url: server.url, projects: server.services.map(({ project }) => project), keyFile });
  // Anywhere but a terminal, stderr is a log with one JSON value a line.
  if (process.stderr.isTTY)
    say(`The dashboard and the API are at ${server.url}`, ...(keyFile ? [`Their key is in ${keyFile}`] : []));
  const crash = await Promise.race([signal.then(() => server.drain()), server.crashed]);
  await holdingProcess(reloads.stop().then(() => server.close()));
  if (crash) throw crash;
}
