// Runs the commands and snippets in the README and the manual, with the emulator in place of FCM.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { parse } from 'jsonc-parser';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { resolveSettings, settingTable } from '../src/contract/settings.js';
import { FcmModel, makeTokens } from '../src/emulator/index.js';
import { loadTemplate } from '../src/message/templates/template.js';
import { readProjects, readServerConfig } from '../src/server/config.js';
import { startServer } from '../src/server/index.js';
import { cliPath, startCli } from './support/cli.js';
import { emulatorFor, hello, serviceFor, tempFolder } from './support/harness.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const pages = ['README.md', 'CHANGELOG.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((name) => name.endsWith('.md'))
  .map((name) => ({ name, text: readFileSync(join(root, name), 'utf8') }));
const page = (name) => pages.find((one) => one.name === name).text;
const blocks = (...languages) =>
  pages.flatMap(({ name, text }) =>
    [...text.matchAll(/^```(\w*)\n(.*?)^```/gms)]
      .filter(([, language]) => languages.includes(language))
      .map(([, , code]) => ({ name, code, title: `${name}: ${code.split('\n')[0].slice(0, 70)}` })),
  );

const walkthroughPage = 'docs/walkthrough.md';
const recipesPage = 'docs/recipes.md';
const apiKey = 'a-key-for-the-docs-test';
const tokens = makeTokens(3);

// Most of each example's time goes on starting processes, so a few at once are enough to use the cores.
vi.setConfig({ maxConcurrency: 3, testTimeout: 120_000 });

const cleanups = [];
/** Stands in for a test's context, for what all the tests share. */
const wholeFile = { onTestFinished: (cleanup) => cleanups.unshift(cleanup) };
afterAll(async () => {
  for (const cleanup of cleanups) await cleanup();
});

const emulator = await emulatorFor(wholeFile);
const shared = { endpoint: emulator.url, projectId: 'my-project', quietWindows: false, threads: 0 };
const server = await startServer({
  settings: resolveSettings({ options: shared }),
  port: 0,
  apiKey,
  logLevel: 'silent',
});
wholeFile.onTestFinished(() => server.close());
/** Has every file that the docs speak of, and a store with a campaign called "sale". */
const exampleFolder = tempFolder(wholeFile);

beforeAll(async () => {
  const csv = `token,user_id,name,timezone\n${tokens.map((token, n) => `${token},u${n},Ana,Europe/Paris\n`).join('')}`;
  const scenario = blocks('json').find(({ name }) => name === 'docs/simulator.md').code;
  const files = {
    'message.json': JSON.stringify(hello),
    'breaking.json': JSON.stringify(hello),
    'correction.json': JSON.stringify({ data: { fixed: 'yes' } }),
    'key.json': JSON.stringify({ ...emulator.serviceAccount(), project_id: 'my-project' }),
    'mine.json': scenario.replace('200000', '200').replace('"to": "10m"', '"to": "10s"'),
    'unsubscribed.csv': `token\n${tokens[1]}\n`,
    'export/part-1.csv.gz': gzipSync(csv),
    ...Object.fromEntries(['tokens.csv', 'users.csv', 'fans.csv'].map((name) => [name, csv])),
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(exampleFolder, name)), { recursive: true });
    writeFileSync(join(exampleFolder, name), content);
  }
  const { run, service } = await serviceFor(wholeFile, emulator, { ...shared, store: join(exampleFolder, 'store.db') });
  await run(['tok-a', 'dead-b', 'bad-apns-key-c', tokens[0]], { id: 'sale' });
  await service.close();
});

/** Runs a program in a folder that is also its home, with no settings but these. */
function execIn(cwd, settings) {
  const { PATH, NODE_COMPILE_CACHE } = process.env;
  const env = { PATH, NODE_COMPILE_CACHE, HOME: cwd, ...settings };
  return (command, ...args) => promisify(execFile)(command, args, { cwd, env, timeout: 100_000 });
}

/** A copy of the example folder, for one example to change. */
function readersMachine(context) {
  const cwd = tempFolder(context);
  cpSync(exampleFolder, cwd, { recursive: true });
  const exec = execIn(cwd, {
    TOKEN: tokens[0],
    PUSHPACE_ENDPOINT: emulator.url,
    PUSHPACE_PROJECT: 'my-project',
    PUSHPACE_STORE: 'store.db',
    PUSHPACE_API_KEY: apiKey,
  });
  return { cwd, exec };
}

const shellPrelude = `set -euo pipefail
pushpace() {
  local words=("${process.execPath}" "${cliPath}" "$@")
  case " $* " in
    # These run until stopped, so they are stopped once they have said that they are up.
    " worker "* | " serve "* | " emulator "*)
      [[ $1 == worker ]] || words+=(--port 0)
      "\${words[@]}" >"$1.log" 2>&1 &
      until [[ -s $1.log ]] || ! kill -0 $!; do sleep 0.1; done
      sleep 0.3; kill $!; cat "$1.log" >&2; wait $! ;;
    *" --at-local "*) "\${words[@]}" --detach ;;
    *" --from-campaign "*" failed,expired "*) "\${words[@]}" || [[ $? == 1 ]] ;;
    " send "*) "\${words[@]}" --again ;;
    *) "\${words[@]}" ;;
  esac
}
curl() { command curl --fail "$@"; }
jq() { "${process.execPath}" -p 'JSON.parse(fs.readFileSync(0)).id'; }
psql() { printf '1\\t%s\\n' "$TOKEN"; }
`;

/** Covered by tests of their own, or in need of a Docker engine, a registry or a database. */
const runElsewhere = /^(npm |git |docker |cd |pushpace (demo|simulate all|.* --query )).*$/gm;

const commandBlocks = blocks('sh')
  .filter(({ name }) => name !== walkthroughPage && name !== recipesPage)
  .map((block) => ({ ...block, code: block.code.replace(runElsewhere, '') }))
  .filter(({ code }) => /pushpace |curl /.test(code));

test.concurrent.for(commandBlocks)('$title', async ({ code }, context) => {
  const { exec } = readersMachine(context);
  const script = code
    .replaceAll('$(openssl rand -hex 24)', apiKey)
    .replaceAll('"token":"…"', '"token":"tok-a"')
    .replaceAll(/postgres:\/\/\S+/g, 'store.db')
    .replaceAll('http://127.0.0.1:9400', emulator.url)
    .replaceAll('localhost:8080', new URL(server.url).host);
  const { stdout, stderr } = await exec('bash', '-c', shellPrelude + script);
  context.expect(stdout + stderr).not.toBe('');
});

/** Takes out what differs between runs: ports, times, and the progress lines that only a slow machine prints. */
const withoutVarying = (output) =>
  output
    .replaceAll(/127\.0\.0\.1:\d+/g, 'ADDRESS')
    .replaceAll(/\d{4}-\d\d-\d\dT[\d:.]+Z|\d\d:\d\d:\d\d|\d{13}|\d+ ms/g, 'TIME')
    .replaceAll(/^(\d+% {2}|Reading the audience).*\n/gm, '');

const plainShell = `set -euo pipefail; exec 2>&1; pushpace() { "${process.execPath}" "${cliPath}" "$@"; }\n`;

function linkPackage(cwd) {
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/pushpace'));
}

test.concurrent('the walkthrough prints what it shows', async (context) => {
  const [emulatorStep, ...steps] = blocks('sh').filter(({ name }) => name === walkthroughPage);
  const shown = blocks('text').filter(({ name }) => name === walkthroughPage);
  const cwd = tempFolder(context);

  const [, ...emulatorArgs] = emulatorStep.code.trim().split(' ');
  const firstTerminal = startCli(context, [...emulatorArgs, '--port', 0], { cwd });
  const [, url] = await firstTerminal.printed(/--endpoint (\S+)\. .*\n/);

  const script = steps.map(({ code }) => code.replaceAll('http://127.0.0.1:9400', url)).join('');
  // Times from another day are printed with their date, so this runs in a zone where it is about noon.
  const hoursPastNoon = new Date().getUTCHours() - 12;
  const zone = `Etc/GMT${hoursPastNoon < 0 ? '' : '+'}${hoursPastNoon}`;
  const secondTerminal = await execIn(cwd, { TZ: zone })('bash', '-c', plainShell + script);

  const printed = firstTerminal.output.stdout + firstTerminal.output.stderr + secondTerminal.stdout;
  context.expect(withoutVarying(printed)).toBe(withoutVarying(shown.map(({ code }) => code).join('')));
});

test.concurrent('each recipe does what it says', async (context) => {
  const { expect } = context;
  const fcm = await emulatorFor(context, { ledger: 'full' });
  const cwd = tempFolder(context);
  const exec = execIn(cwd, { PUSHPACE_ENDPOINT: fcm.url, PUSHPACE_PROJECT: 'demo', PUSHPACE_STORE: 'store.db' });
  linkPackage(cwd);
  await exec('bash', '-c', blocks('sh').find(({ code }) => code.includes('cat > users.csv')).code);

  const recipes = blocks('sh', 'ts').filter(({ name }) => name === recipesPage);
  /** Runs the next recipe. Returns what it printed, and the titles and tags that reached Ana and Ben. */
  async function follow({ times = 1 } = {}) {
    // Two runs must be on one day, even at midnight.
    const code = recipes.shift().code.replace('$(date +%F)', '2027-03-01');
    const command = code.startsWith('import ')
      ? [process.execPath, '--input-type=module', '-e', code]
      : ['bash', '-c', plainShell + code];
    fcm.reset();
    let printed = '';
    for (let run = 0; run < times; run++) printed += (await exec(...command)).stdout;
    const to = (token) => fcm.ledger.log.map(({ message }) => message).filter((message) => message.token === token);
    const [ana, ben] = ['ana-phone', 'ben-phone'].map((token) => to(token).map((one) => one.notification.title));
    return { printed, ana, ben, tags: new Set(to('ana-phone').map(({ android }) => android.notification.tag)).size };
  }
  const toBoth = (...titles) => ({ ana: titles, ben: titles });

  expect(await follow()).toMatchObject({ ...toBoth('Brige closed', 'Bridge closed'), tags: 1 });
  expect(await follow()).toMatchObject({ ...toBoth('City 1-0 United', 'City 1-1 United'), tags: 1 });
  expect(await follow({ times: 2 })).toMatchObject({ ana: ['Your digest, Ana'], ben: ['Your digest, reader'] });
  expect(await follow()).toMatchObject({ ana: ['Shoes are 20% off'], ben: ['Hats are 10% off'] });
  expect(await follow({ times: 2 })).toMatchObject({ ana: ['Your code is 402 913'], printed: 'accepted\naccepted\n' });
  expect(await follow()).toMatchObject({ printed: 'dead-chen-phone\n' });
  expect(recipes).toEqual([]);
});

const programPrelude = `
Object.assign(globalThis, {
  token: 'tok-a',
  message: { token: 'tok-a', notification: { title: 'Hi' } },
  user: { id: 'u1' },
  databaseCursor: ['tok-a', 'tok-b'],
  oldSender: { async send() {} },
});
`;

test.concurrent.for(blocks('ts').filter(({ name }) => name !== recipesPage))('$title', async ({ code }, context) => {
  const { cwd, exec } = readersMachine(context);
  linkPackage(cwd);
  const sender = "import { createSender } from 'pushpace'; const sender = await createSender({ store: 'store.db' });";
  writeFileSync(
    join(cwd, 'snippet.mjs'),
    `${code.includes('import ') ? '' : sender}${programPrelude}${code}\nconsole.log('ran');`,
  );
  context.expect((await exec(process.execPath, 'snippet.mjs')).stdout).toMatch(/ran\n$/);
});

test.for(blocks('json', 'jsonc'))('$title', async ({ name, code }) => {
  const errors = [];
  const value = parse(code, errors);
  expect(errors).toEqual([]);
  if (value.notification ?? value.message) await loadTemplate(value);
  else if (name === 'docs/emulator.md') new FcmModel({ faults: value });
  else if (value.store ?? value.blackouts) {
    const { server, projects, ...config } = value;
    readProjects(projects, '.', resolveSettings({ config }));
    await readServerConfig(server, '.', {});
  }
});

test('every link leads to a file, and to a heading if it names one', () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .trim()
      .replaceAll(' ', '-');
  const broken = pages.flatMap(({ name, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const file = path ? join(root, dirname(name), path) : join(root, name);
      const headings = () => [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) => slug(heading));
      return existsSync(file) && (!anchor || headings().includes(anchor)) ? [] : [`${name}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

test('every setting is in the manual', () => {
  const missing = Object.entries(settingTable).filter(
    ([key, { flag }]) => !page('docs/cli.md').includes(`\`${flag.split(' ')[0]}\` | \`${key}\``),
  );
  expect(missing).toEqual([]);
});

test("the tests named for the guide's 20 rules exist", () => {
  const rows = [...page('docs/guide.md').matchAll(/^\| (\d+) \|.*\[([^\]]+)\]\(\.\.\/(test\/[^)]+)\) \|$/gm)];
  expect(rows.map(([, rule]) => Number(rule))).toEqual(Array.from({ length: 20 }, (_, index) => index + 1));
  const unknown = rows.filter(([, , title, file]) => !readFileSync(join(root, file), 'utf8').includes(title));
  expect(unknown.map(([, rule]) => rule)).toEqual([]);
});
