import type { Command } from 'commander';
import { type Connection, connectOnly, openInThisThread } from '../../client/local.js';
import type { Settings } from '../../contract/settings.js';
import { plain } from '../../report/format.js';
import { isNotFound } from '../open-client.js';
import { addSettings, loadSettings, placeSettings } from '../settings.js';
import { exitOnSignal } from '../signals.js';
import { exitCodes, print } from '../terminal/output.js';
import { errorInFlags, inFlags } from '../terminal/vocabulary.js';

interface Check {
  name: string;
  /** Null when an earlier failure kept it from being tried. */
  ok: boolean | null;
  detail: string;
}

export function register(program: Command): void {
  const command = program
    .command('doctor')
    .description('check the key, project, permission, proxy and store; delivers nothing');
  addSettings(command, [...placeSettings, 'proxy', 'ca']).action(() => doctor(command));
}

async function checkStore(settings: Settings): Promise<Check> {
  try {
    const anywhere = { ...settings, projectId: undefined, credentials: undefined };
    const service = await openInThisThread(anywhere, { fromStore: { anyDestination: true, anyOfSeveral: true } });
    const { label, sizeBytes, capBytes } = await service.store().finally(() => service.close());
    const detail = `${label}, ${(sizeBytes / 1e6).toFixed(1)} MB of at most ${capBytes / 1e9} GB`;
    return { name: 'store', ok: sizeBytes <= capBytes, detail };
  } catch (error) {
    return {
      name: 'store',
      ok: isNotFound(error),
      detail: isNotFound(error) ? 'ready, and empty' : errorInFlags(error),
    };
  }
}

/** One `validate_only` request shows the network, the key and the permission to be good, or the first that is not. */
async function checkRequest({ using, projectId, probe }: Connection): Promise<Check[]> {
  const startMs = performance.now();
  const verdict = await probe();
  const fault = typeof verdict === 'string' ? undefined : verdict;
  const why = fault ? `${fault.reason}${fault.detail ? `: ${inFlags(fault.detail)}` : ''}` : '';
  const answered = !fault || ('status' in fault && fault.status !== undefined);
  const keyRefused = fault?.kind === 'project' && (!answered || ('status' in fault && fault.status === 401));
  const way = `${using.endpoint}, ${using.proxy ? `through the proxy ${using.proxy}` : 'with no proxy'}`;
  const tookMs = Math.round(performance.now() - startMs);
  const tried = answered && !keyRefused;
  return [
    { name: 'credentials', ok: !keyRefused, detail: keyRefused ? `${using.credentials}. ${why}` : using.credentials },
    { name: 'project', ok: true, detail: projectId },
    {
      name: 'connection',
      ok: answered || (keyRefused ? null : false),
      detail: answered || keyRefused ? way : `${way}. ${why}`,
    },
    {
      name: 'permission',
      ok: tried ? !fault : null,
      detail: tried ? why || `a validate_only request was accepted in ${tookMs} ms` : 'not tried',
    },
  ];
}

async function doctor(command: Command): Promise<void> {
  exitOnSignal();
  const { settings } = await loadSettings(command);
  const sending = await connectOnly(settings).then(checkRequest, (error: unknown): Check[] => [
    { name: 'credentials', ok: false, detail: errorInFlags(error) },
  ]);
  const checks = [...sending, await checkStore(settings)];
  const ok = checks.every((check) => check.ok);
  const mark = (check: Check) => (check.ok === null ? '-' : check.ok ? 'ok' : 'FAIL');
  print(
    { ok, checks },
    ...checks.map((check) => `${mark(check).padEnd(5)} ${check.name.padEnd(12)} ${plain(check.detail)}`),
    ok ? 'Ready to send.' : 'Not ready to send.',
  );
  process.exitCode = ok ? exitCodes.finished : exitCodes.incomplete;
}
