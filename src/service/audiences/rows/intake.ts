// What every row goes through, whatever its source: it is filtered, counted and packed, and its block is handed over.

import { type Batch, blankCells } from '../../../message/batch.js';
import type { DigestSet } from '../../../store/people/digest-set.js';
import type { Row } from '../../../store/rows/row.js';
import type { CheckedRequest } from '../../campaigns/request.js';
import { PeopleSample } from '../../people/caps/sample.js';
import { inBackground, type ReaderHost } from '../reader/host.js';
import { BlockBuilder } from './block-builder.js';
import { Devices, hasFlag, optedOutFlag, type Screened } from './devices.js';
import type { Exclusions } from './exclusions.js';
import { RecipientFilter } from './recipient-filter.js';
import { AudienceTally } from './tally.js';

/** The longest that the reader works on rows before its host gets a turn. */
const maxTurnMs = 20;
/** Reading the clock costs a few percent of a row's time, so rows are timed in runs unless their message computes. */
const rowsPerClockCheck = 64;

/** The host stores all that has come in one transaction, so this also bounds how long other writers wait. */
const maxWritesUnderWay = 8;

interface IntakeOptions {
  files: readonly string[];
  /** Absent for an audience that is being saved. */
  request: CheckedRequest | undefined;
  exclusions: Exclusions | undefined;
  /** The devices that have several rows, if that is known. */
  repeated?: DigestSet;
  expectedRows: number;
  /** False when the rows are only counted. */
  packsBlocks: boolean;
  sharesThread: boolean;
}

export class Intake {
  readonly devices: Devices;
  readonly filter: RecipientFilter;
  readonly tally: AudienceTally;
  readonly blocks: BlockBuilder | undefined;
  /** Only a campaign that has a category can be capped. */
  readonly people: PeopleSample | undefined;
  readonly #exclusions: Exclusions | undefined;
  readonly #host: ReaderHost;
  readonly #rowsPerClockCheck: number;
  readonly #maxWrites: number;
  readonly #writes: Promise<void>[] = [];
  #turnEndsAtMs = performance.now() + maxTurnMs;

  constructor(host: ReaderHost, options: IntakeOptions) {
    const { files, request, exclusions, packsBlocks, sharesThread } = options;
    const kind = { isSaved: !request, template: request?.template };
    this.devices = new Devices(options);
    this.filter = new RecipientFilter(files, this.devices, request);
    this.tally = new AudienceTally(this.filter, kind);
    this.blocks = packsBlocks ? new BlockBuilder(kind) : undefined;
    this.people = request?.category === undefined ? undefined : new PeopleSample();
    this.#exclusions = exclusions;
    this.#host = host;
    // In its host's thread, the reader has to wait for the host to get its turn.
    this.#maxWrites = sharesThread ? 1 : maxWritesUnderWay;
    this.#rowsPerClockCheck = request?.template?.needsEveryRowChecked ? 1 : rowsPerClockCheck;
  }

  /** Returns each row's cohort. */
  async sift(batch: Batch<Row>, screened: Screened): Promise<number[]> {
    this.#exclusions?.notice(batch);
    const filterRow = this.filter.of(batch, screened);
    const lanes = blankCells<number>(batch.size);
    for (let from = 0; from < batch.size; from += this.#rowsPerClockCheck) {
      if (performance.now() > this.#turnEndsAtMs) await this.#handOver();
      const end = Math.min(batch.size, from + this.#rowsPerClockCheck);
      this.devices.expect(screened, from, end);
      for (let slot = from; slot < end; slot++) lanes[slot] = filterRow(slot);
    }
    const cohorts = this.tally.add(batch, lanes);
    if (this.people) this.#sample(this.people, batch, screened);
    return cohorts;
  }

  #sample(people: PeopleSample, { size, columns: { skip, zone } }: Batch<Row>, screened: Screened): void {
    for (let slot = 0; slot < size; slot++) {
      const isLeftOut =
        skip?.[slot] || hasFlag(screened, slot, optedOutFlag) || this.filter.zones?.hasMissed(zone?.[slot]);
      if (!isLeftOut) people.add(screened.digests, slot);
    }
  }

  async writeIfDue(): Promise<void> {
    if (this.blocks?.hasEnough || performance.now() > this.#turnEndsAtMs) await this.#handOver();
  }

  /** Resolves when every block has been written. No row may follow. */
  async finish(): Promise<void> {
    // Rows that are stored are excluded there, each from its own cohort.
    if (!this.blocks) this.tally.excludeCounted(this.devices.excludedLateCounts);
    this.devices.release();
    this.#exclusions?.release();
    this.blocks?.closeAll();
    await this.#handOver(true);
    await Promise.all(this.#writes);
  }

  async #handOver(isLast = false): Promise<void> {
    const packed = isLast || this.blocks?.hasEnough ? this.blocks?.takePacked() : undefined;
    this.#writes.push(inBackground(this.#host.write(packed ?? [])));
    while (this.#writes.length > this.#maxWrites) await this.#writes.shift();
    this.#turnEndsAtMs = performance.now() + maxTurnMs;
  }
}
