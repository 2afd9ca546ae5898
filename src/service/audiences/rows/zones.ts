// Gives each row of a local-time campaign its zone.
import { invalid } from '../../../contract/errors.js';
import type { ZoneReading } from '../../../message/cells/zones.js';
import { counted } from '../../../text/numbers.js';
import type { CheckedRequest } from '../../campaigns/request.js';

export class RowZones {
  readonly #read: (cell: unknown) => ZoneReading;
  readonly #defaultZone: string | undefined;
  readonly #request: CheckedRequest;
  readonly #missed = new Map<string, boolean>();
  #unreadable: { count: number; first: string } | undefined;

  constructor(read: (cell: unknown) => ZoneReading, request: CheckedRequest) {
    this.#read = read;
    this.#defaultZone = request.defaultZone;
    this.#request = request;
  }

  /** Undefined for a row that follows the default zone. Throws for a zone that is blank or unreadable, unless one was given. */
  zoneOf(cell: unknown, placeOfRow: () => string): string | undefined {
    if (cell === undefined) {
      if (this.#defaultZone !== undefined) return undefined;
      const waysOn = 'Name the column with `zoneColumn`, or give a `defaultZone` for such rows';
      throw invalid(`the row has no time zone. ${waysOn}`, { option: 'zoneColumn' });
    }
    const reading = this.#read(cell);
    if (!reading.problem) return reading.zone;
    if (reading.problem === 'unsigned-minutes') throw invalid(reading.why, { option: 'offsetMinutes' });
    if (this.#defaultZone === undefined)
      throw invalid(`${reading.why}. Correct it, or give a \`defaultZone\` for such rows`, { option: 'defaultZone' });
    this.#unreadable ??= { count: 0, first: `${placeOfRow()}: ${reading.why}` };
    this.#unreadable.count++;
    return undefined;
  }

  /** Whether the campaign's date and time have passed there, so that its rows will expire unsent. */
  hasMissed(zone = this.#defaultZone): boolean {
    const { zones, atLocal, nowMs } = this.#request;
    if (!zones || !zone || atLocal?.date === undefined) return false;
    if (!this.#missed.has(zone)) this.#missed.set(zone, zones.localStart(zone, atLocal, nowMs).missed);
    return this.#missed.get(zone) === true;
  }

  get warnings(): string[] {
    if (!this.#unreadable) return [];
    const { count, first } = this.#unreadable;
    return [
      `${this.#defaultZone} stands in for the unreadable zone of ${counted(count, 'row')}. The first is ${first}.`,
    ];
  }
}
