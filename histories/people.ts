// The devices that a history sends to, by number, and the people whose they are.
import type { Dice } from './dice.js';
import type { Setup } from './history.js';
import { installationOf } from './judge/lists.js';
import type { Names, Recipient } from './judge/orders.js';
import { offsetsMinutes } from './judge/schedule.js';

/** Devices by number. Ranges overlap, so that one person gets several messages, and may cut through a person. */
export interface Range {
  first: number;
  count: number;
  /** The rows take these in turn. */
  lanes?: Recipient['lane'][];
  /** Those east of UTC have a blank zone. */
  blankZones?: boolean;
}

/** One device in `every` has a token with this start, which gives it a fate in the emulator. */
const badTokens = [
  { prefix: 'dead-', every: 7 },
  { prefix: 'malformed-', every: 23 },
  { prefix: 'other-project-', every: 29 },
  { prefix: 'bad-apns-key-', every: 31 },
];

const userIdStyles = {
  numbers: (person: number) => String(1000 + person),
  emails: (person: number) => `Fan.${person}@Example.com`,
  names: (person: number) => `user-${person}`,
};
export type Population = keyof typeof userIdStyles;
export const populations = Object.keys(userIdStyles) as Population[];

const fatePrefixOf = (device: number, setup: Setup) =>
  setup.badTokens ? badTokens.find(({ every }) => device % every === 3)?.prefix : undefined;

/** In a population it has the shape of a real one. `describe` leaves out the padding. */
function tokenOf(device: number, setup: Setup): string {
  const prefix = fatePrefixOf(device, setup);
  if (!setup.population) return `${prefix ?? ''}t${device}`;
  return `${`${prefix ?? 'c'}T${device}`.padEnd(22, '_')}:APA91b${'x'.repeat(134)}`;
}

export const withoutPadding = (text: string): string =>
  text.replace(/(T\d+)_+(:APA91bx+)?/g, (_, name, token) => (token ? name : `${name}(fid)`));

/** Of every six devices, one person has three, the next has one and the third has two. Some are shared with the next person. */
function ownersOf(device: number): number[] {
  const group = Math.floor(device / 6);
  const owner = 3 * group + ([0, 0, 0, 1, 2, 2][device % 6] as number);
  return device % 6 === (group % 2 === 0 ? 3 : 2) || device % 12 === 1 ? [owner, owner + 1] : [owner];
}

function rowsOf(device: number, setup: Setup): (Recipient & { person: number })[] {
  const token = tokenOf(device, setup);
  const { population } = setup;
  const isKnownByInstallation = population && device % 10 === 6 && !fatePrefixOf(device, setup);
  const owners = population ? ownersOf(device) : [device];
  const isSignedOut = population && device % 13 === 8 && owners.length === 1;
  return owners.map((person) => ({
    person,
    target: isKnownByInstallation ? (installationOf(token) as string) : token,
    userId: isSignedOut ? undefined : population ? userIdStyles[population](person) : `user-of-${token}`,
    nickname: `Fan${person}`,
    locale: person % 3 === 1 ? 'de_AT' : 'en',
    offsetMinutes: offsetsMinutes[person % 4 === 0 ? 1 : 0],
    plan: person % (population ? 5 : 3) === 0 ? 'free' : 'pro',
  }));
}

const devicesIn = ({ first, count }: Range) => Array.from({ length: count }, (_, index) => first + index);

/** A list of these devices, person by person. A shared device has a row for each of its owners. */
export function peopleIn(range: Range, setup: Setup): Recipient[] {
  const rows = devicesIn(range).flatMap((device) => rowsOf(device, setup));
  const { lanes, blankZones } = range;
  for (const [index, row] of rows.entries()) {
    if (lanes) row.lane = lanes[index % lanes.length];
    if (blankZones) row.lacksZone = row.offsetMinutes !== 0;
  }
  return rows.sort((a, b) => a.person - b.person);
}

/** The device, as its first owner's. */
export const device = (number: number, setup: Setup): Recipient => rowsOf(number, setup)[0] as Recipient;

/** Each of these devices once. */
export const eachDevice = (range: Range, setup: Setup): Recipient[] =>
  devicesIn(range).map((one) => device(one, setup));

export const drawNaming = (dice: Dice, { population }: Setup): Names['by'] =>
  dice.pick(population ? ['user id', 'user id', 'token', 'installation ID'] : ['user id', 'token']);

/** What a list of opt-outs or exclusions calls these devices, or their first owners. Another system wrote it, in lower case. */
export function namesOf(range: Range, by: Names['by'], setup: Setup): Names {
  const nameOf = (number: number) => {
    const token = tokenOf(number, setup);
    if (by === 'user id') return device(number, setup).userId?.toLowerCase();
    // A marked token does not begin with a well-formed installation ID.
    return by === 'token' ? token : fatePrefixOf(number, setup) ? undefined : installationOf(token);
  };
  return { by, names: [...new Set(devicesIn(range).flatMap((number) => nameOf(number) ?? []))] };
}
