// The files that commands write.
import { createWriteStream } from 'node:fs';
import { access, constants, lstat, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import type { ExportFormat } from '../client/export.js';
import { invalid, messageOf } from '../contract/errors.js';
import { oneOf, optional } from '../contract/values.js';
import type { Page } from '../report/index.js';
import type { Loaded } from './settings.js';
import { claimJson, say, wantsJson } from './terminal/output.js';

const cannotWrite = (path: string, cause: unknown) => invalid(`Cannot write ${path}: ${messageOf(cause)}`, { cause });

/** The files that the settings name, which no output may replace. */
export function settingFiles(command: Command, { settings: { store, credentials, ca } }: Loaded): string[] {
  const all = [store, credentials, ca, command.opts().config, process.env.GOOGLE_APPLICATION_CREDENTIALS];
  return all.filter((path) => typeof path === 'string');
}

/** Refuses, before any work is done, a file that cannot be written or that is one of the `inputs`. */
export async function checkOutput(path: string, inputs: string[]): Promise<void> {
  const statOf = (file: string) => stat(file, { bigint: true }).catch(() => undefined);
  const existing = await statOf(path);
  for (const input of inputs) {
    const other = existing?.isFile() ? await statOf(input) : undefined;
    if (resolve(input) === resolve(path) || (other && other.ino === existing?.ino && other.dev === existing.dev))
      throw invalid(`${path} is one of this command's inputs, and would be overwritten. Name another file`);
  }
  if (existing?.isDirectory() || /(^|[/\\])$/.test(path)) throw cannotWrite(path, 'it is a folder. Name a file');
  if (!existing && !(await statOf(dirname(path)))?.isDirectory())
    throw cannotWrite(path, `there is no folder ${dirname(path)}`);
  await access(existing ? path : dirname(path), constants.W_OK).catch((error) => {
    throw cannotWrite(path, error);
  });
}

export async function writeText(path: string, content: string): Promise<void> {
  await writeFile(path, content).catch((error) => {
    throw cannotWrite(path, error);
  });
}

export async function writeReport(path: string, page: Page): Promise<void> {
  const { renderHtml, renderMarkdown } = await import('../report/index.js');
  await writeText(path, /\.(md|markdown)$/i.test(path) ? renderMarkdown(page) : renderHtml(page));
  say(`Wrote the report to ${path}.`);
}

const formats = ['ndjson', 'csv', 'json'] as const;

/** Where records go: a file, or stdout. */
export interface Sink {
  path: string | undefined;
  format: (typeof formats)[number];
}

export async function openSink(given: string | undefined, asked: string | undefined, inputs: string[]): Promise<Sink> {
  const path = given === '-' ? undefined : given;
  const format = optional('--format', asked, oneOf(formats));
  if (path === undefined) {
    if (wantsJson && format && format !== 'json') throw invalid(`With --json, write ${format} to a file: add --output`);
    return { path, format: format ?? (wantsJson ? 'json' : 'ndjson') };
  }
  await checkOutput(path, inputs);
  const ending = /\.(\w+)(\.gz)?$/.exec(path.toLowerCase())?.[1] ?? '';
  if (!format && /^(xlsx?|tsv|parquet|zip)$/.test(ending))
    throw invalid(`${path}: records are written as .ndjson, .csv or .json, with or without .gz`);
  return { path, format: format ?? formats.find((name) => name === ending) ?? 'ndjson' };
}

async function* asJsonList(ndjson: AsyncIterable<string>): AsyncGenerator<string> {
  let opening = '[';
  for await (const lines of ndjson) {
    yield `${opening}\n${lines.trimEnd().replaceAll('\n', ',\n')}`;
    opening = ',';
  }
  yield opening === '[' ? '[]\n' : '\n]\n';
}

/** Streams records to the sink, and returns how many there were. */
export async function writeRecords<T>(
  { path, format }: Sink,
  pages: AsyncIterable<T[]>,
  encode: (pages: AsyncIterable<T[]>, format: ExportFormat) => AsyncIterable<string>,
): Promise<number> {
  let records = 0;
  async function* counted() {
    for await (const page of pages) {
      records += page.length;
      yield page;
    }
  }
  const text = format === 'json' ? asJsonList(encode(counted(), 'ndjson')) : encode(counted(), format);
  if (path === undefined) {
    for await (const part of text) {
      claimJson();
      const writeError = await new Promise((done) => process.stdout.write(part, done));
      // The write fails when a reader such as `head` has seen enough.
      if (writeError) break;
    }
    return records;
  }
  // Private, because it holds device tokens.
  const file = createWriteStream(path, { mode: 0o600 });
  const gzip = /\.gz$/i.test(path) ? (await import('node:zlib')).createGzip() : undefined;
  await (gzip ? pipeline(text, gzip, file) : pipeline(text, file)).catch(async (error) => {
    // A part could pass for the whole. A link, a pipe or a device is not ours to remove.
    if ((await lstat(path).catch(() => undefined))?.isFile()) await rm(path).catch(() => {});
    throw error.syscall ? cannotWrite(path, error) : error;
  });
  return records;
}

export const addSinkOptions = (command: Command): Command =>
  command
    .option('-o, --output <file>', 'write to a file: .ndjson, .csv or .json, with or without .gz (default: stdout)')
    .option('--format <format>', "ndjson, csv or json (default: by the file's ending, else ndjson)");
