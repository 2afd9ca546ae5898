// The options of a campaign, in the order of the CLI's help. A line here makes the flag, the library's option and the
// REST field.
import { type OptionsOf, option } from './declare.js';
import * as kinds from './kinds.js';

/** Those that a saved audience takes too. */
const columnOptions = {
  /** The column of targets: a name, a number from 1, or a dotted path. Without it, it is found. */
  column: option(
    '--column <name>',
    kinds.text,
    'column of targets: a name, a number or a dotted path (default: found)',
  ),
  /** The column of user ids, or `none`. Without it, the one column whose name says so is taken, and never a bare `id`. */
  idColumn: option('--id-column <name>', kinds.text, 'column of user ids, or none (default: found)'),
  localeColumn: option('--locale-column <name>', kinds.text, 'column that picks the language'),
  zoneColumn: option('--zone-column <name>', kinds.text, 'column of time zones'),
  /** Such as `windows-1252` or `big5`, for text files with no byte-order mark. Without it, they are UTF-8. */
  encoding: option('--encoding <name>', kinds.text, 'of text files, such as windows-1252 or big5 (default: UTF-8)'),
  /** Such as `90000..110000` or `1000..`. With any other number of rows, nothing is sent or saved. */
  expectRows: option(
    '--expect-rows <min..max>',
    kinds.countRange,
    'stop unless there are this many rows, such as 90000..',
  ),
};

// biome-ignore format: one option a line
export const campaignOptions = {
  /** With an id, a campaign is sent once, for good. */
  id: option('--id <name>', kinds.name, 'name the campaign; one with an id is sent once, for good'),
  /** Start a new campaign even for devices that have this message from another. */
  again: option('--again', kinds.flag, 'start a new campaign even for devices that have this message from another'),
  priority: option('--priority <lane>', kinds.lane, 'urgent, normal or bulk (default: bulk for an audience)'),
  /** What people can opt out of by name, such as `offers`. A resend has that of its first campaign, unless given. */
  category: option('--category <name>', kinds.category, 'what people can opt out of by name, such as offers'),
  /** A later campaign or single send with this key supersedes this one's unsent rows for its own devices, and replaces it on screen. */
  replaceKey: option('--replace-key <key>', kinds.key, 'the newest message with this key wins, for each device'),
  /** The most requests a second. */
  rate: option('--rate <n>', kinds.rate, 'most requests a second'),
  spread: option('--spread <duration>', kinds.span, 'send evenly over this long, such as 5m'),
  at: option('--at <time>', kinds.instant, 'start then, such as 2027-03-01T09:00:00Z'),
  /** A time in each recipient's zone: `2027-03-01T09:00`, or `09:00` for the next one. */
  atLocal: option('--at-local <time>', kinds.localTime, "start then in each recipient's zone: 2027-03-01T09:00, or 09:00"),
  /** Local hours in which nothing goes out, such as `22:00-08:00`. */
  nightHours: option('--night-hours <from-to>', kinds.hoursOfDay, 'local hours in which nothing goes out, such as 22:00-08:00'),
  /** For rows with no zone, or one that cannot be read. Without it, such a row is an error. */
  defaultZone: option('--default-zone <zone>', kinds.text, 'zone for rows whose own is blank or unreadable'),
  /** Where a zone that is a bare number of minutes is positive: `east` as in Flutter, or `west` as in JavaScript. */
  offsetMinutes: option('--offset-minutes <side>', kinds.choice(['east', 'west']), 'where zones in minutes are positive: east (Flutter) or west (JavaScript)'),
  expires: option('--expires <duration>', kinds.span, 'give up this long after the start, on the device too'),
  atMostOnce: option('--at-most-once', kinds.flag, 'never resend what may have gone out'),
  dryRun: option('--dry-run', kinds.flag, 'have FCM check every message, and deliver none'),
  /** Such as `7d`. Afterwards only its totals are kept. Without it, the project's time holds. */
  keepResults: option('--keep-results <duration>', kinds.keepTime, "keep its rows and results this long after it ends (default: the project's, 30d)"),
  ...columnOptions,
  priorityColumn: option('--priority-column <name>', kinds.text, 'column that puts each row in a lane'),
  /** Filters such as `plan=pro`, all of which must hold. */
  where: option('--where <filter>', kinds.list(kinds.text), 'keep only rows such as plan=pro or age>=18; may be repeated'),
  /** Files of targets, or of the rows' ids, to leave out. */
  exclude: option('--exclude <file...>', kinds.list(kinds.text), 'files of targets or user ids to leave out'),
  /** Leave out everyone whom these campaigns have reached or still will, by user id and by device. */
  excludeCampaigns: option('--exclude-campaign <id...>', kinds.list(kinds.name), 'leave out everyone whom these campaigns have reached or still will'),
  /** Skip rows that lack a value which the message needs. Without it, such a row stops the campaign from starting. */
  skipMissing: option('--skip-missing', kinds.flag, 'skip rows that lack a value which the message needs'),
};

export const saveOptions = {
  ...columnOptions,
  /** Replace a saved audience even with one of less than half its size. */
  force: option('--force', kinds.flag, 'replace the audience even if it shrinks by over half'),
};

export interface CampaignOptions extends OptionsOf<typeof campaignOptions> {}
export interface SaveOptions extends OptionsOf<typeof saveOptions> {}
