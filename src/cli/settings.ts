// The table of settings as flags, and the flags, variables and config file as settings.

import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { readConfig, withPathsFrom } from '../client/config.js';
import { settingVariables } from '../client/secrets.js';
import type { Option as ContractOption, OptionsOf } from '../contract/declare.js';
import { namesOf, resolveSettings, type Settings, settingTable } from '../contract/settings.js';
import { quoted } from './terminal/output.js';

type SettingName = keyof Settings;
const allSettings = Object.keys(settingTable) as SettingName[];
/** Those that say which store, project and destination are meant. */
export const placeSettings: SettingName[] = ['store', 'projectId', 'credentials', 'endpoint', 'destination'];

const settingsGroup = 'Settings:';

/** Every setting is accepted, so that one set of flags serves every command. Only those `shown` are in the help. */
export function addSettings(command: Command, shown: SettingName[] = allSettings): Command {
  for (const name of allSettings) {
    const { flag, help } = settingTable[name];
    // A campaign's option may have the same flag as the project's setting.
    if (command.options.some(({ flags }) => flags === flag)) continue;
    command.addOption(new Option(flag, help).helpGroup(settingsGroup).hideHelp(!shown.includes(name)));
  }
  return command.addOption(
    new Option('--config <file>', 'JSON file of settings').env('PUSHPACE_CONFIG').helpGroup(settingsGroup),
  );
}

/** The settings, and `--server` for a command that can drive a remote one. */
export function addSettingsAndServer(command: Command, shown?: SettingName[]): Command {
  return addSettings(command, shown).addOption(
    new Option('--server <url>', 'drive a running `pushpace serve`, with the key in PUSHPACE_API_KEY')
      .env('PUSHPACE_SERVER')
      .helpGroup(settingsGroup),
  );
}

/** A command that only needs to be told which store, project and destination, or which server. */
export const storeCommand = (parent: Command, name: string, description: string): Command =>
  addSettingsAndServer(parent.command(name).description(description), placeSettings);

/** The settings' flags that were typed. Commander makes a `--no-x` true when it is absent, which would hide its variable. */
function typedFlags(command: Command): Record<string, unknown> {
  const settingOptions = command.options.filter(({ helpGroupHeading }) => helpGroupHeading === settingsGroup);
  const names = settingOptions.map((option) => option.attributeName());
  const typed = names.filter((name) => command.getOptionValueSource(name) === 'cli');
  return Object.fromEntries(typed.map((name) => [name, command.getOptionValue(name)]));
}

export interface Loaded {
  settings: Settings & { store: string };
  /** What the settings were resolved from, for resolving them again with more. */
  sources: { flags: Record<string, unknown>; env: NodeJS.ProcessEnv; config: Record<string, unknown> };
  /** Whether a flag, a variable or the config states it. */
  given(name: SettingName): boolean;
  /** The config's keys for `serve`, as written, and the folder that their paths start from. */
  server: unknown;
  projects: unknown;
  configFolder: string;
}

export async function loadSettings(command: Command): Promise<Loaded> {
  const path = command.opts<{ config?: string }>().config;
  const configFolder = path ? dirname(resolve(path)) : process.cwd();
  const { server, projects, ...rest } = await readConfig(path);
  const sources = {
    flags: typedFlags(command),
    env: await settingVariables(),
    config: withPathsFrom(configFolder, rest),
  };
  const settings = resolveSettings(sources);
  const store =
    settings.store ?? join((await import('env-paths')).default('pushpace', { suffix: '' }).data, 'pushpace.db');
  const given = (name: SettingName) => {
    const { camelCase, variable } = namesOf(settingTable[name].flag);
    return Boolean(sources.flags[camelCase] ?? (sources.env[variable] || (rest[name] ?? rest[camelCase])));
  };
  return { settings: { ...settings, store }, sources, given, server, projects, configFolder };
}

/** The settings that were typed, to be typed again. Keys and passwords are left for the reader to fill in. */
function settingsAsTyped(command: Command): string[] {
  const typed = typedFlags(command);
  const flags = [...allSettings.map((name) => settingTable[name].flag), '--config', '--server'];
  return flags.flatMap((flag) => {
    const { option, camelCase } = namesOf(flag);
    const value = typed[camelCase];
    if (typeof value !== 'string') return value === undefined ? [] : [flag];
    if (['credentials', 'ca'].includes(camelCase) && !existsSync(value)) return [option, '…'];
    return [option, quoted(value.replace(/(:\/\/[^:/]*:).*@/, '$1…@').replace(/([?&]\w*password=)[^&]*/gi, '$1…'))];
  });
}

/** Another command line, with this one's settings. */
export function commandLine(command: Command, ...words: string[]): string {
  return ['pushpace', ...words.map(quoted), ...settingsAsTyped(command)].join(' ');
}

const collect = (value: string, before: string[] = []) => [...before, value];
/** For an option that takes a list with commas, and may be repeated. */
export const collectList = (value: string, before: string[] = []) => [...before, ...value.split(',')];

/** Adds a flag for each option of the contract. A `<list>` has commas between its items, and any list may be repeated. */
export function addOptions(command: Command, table: Record<string, ContractOption>): Command {
  for (const { flag, help, schema } of Object.values(table)) {
    if (flag.endsWith('<list>')) command.option(flag, help, collectList);
    else if (schema.type === 'array' && !flag.endsWith('...>')) command.option(flag, help, collect);
    else command.option(flag, help);
  }
  return command;
}

/** Those of the flags that are the table's options. They are still text, which whoever checks them accepts. */
export function pickOptions<Table extends Record<string, ContractOption>>(
  table: Table,
  flags: object,
): OptionsOf<Table> {
  const given = new Map(Object.entries(flags));
  const picked = Object.entries(table).map(([name, { flag }]) => [name, given.get(new Option(flag).attributeName())]);
  return Object.fromEntries(picked.filter(([, value]) => value !== undefined));
}
