// Loads an audience whole. The reader (reader.ts) does the costly work, in a thread of its own if the audience is large,
// while this thread feeds it and writes the blocks that it hands back.

import type { AudienceSource } from '../../contract/audiences.js';
import type { SaveOptions } from '../../contract/campaign-options.js';
import type { CampaignRequest } from '../../contract/drafts.js';
import { closedError } from '../../contract/errors.js';
import { systemClock } from '../../runtime/clock.js';
import { addBlocks, beginAudience, dropAudience, finishBlocks } from '../../store/audiences/audiences.js';
import type { PackedBlock } from '../../store/audiences/blocks.js';
import { breathe } from '../../store/database.js';
import { knownDead, listDead } from '../../store/people/dead.js';
import { IndexWriter } from '../../store/people/lookup-index.js';
import type { CheckedRequest } from '../campaigns/request.js';
import type { Context } from '../context.js';
import { checkRoomForAudience } from '../upkeep/store-room.js';
import { borrowSavedAudience } from './borrow.js';
import { type ReaderHost, type ReadResult, type ReadTask, readRecipients } from './reader.js';
import { largeSourceBytes, openOwnSource, openSource, type Source, sizeOfFiles } from './sources.js';
import { SuppressedRows } from './suppressed-rows.js';

export interface LoadedAudience extends ReadResult {
  audience: number;
  /** The audience is a saved one, used as it stands. */
  borrowed: boolean;
  /** When its rows were checked against the dead tokens. */
  screenedAtMs: number;
  replaceKeyOf?: Source['replaceKeyOf'];
}

/** A request as its caller gave it, which is the form that can cross a thread, and as checked. */
export interface Request {
  given: CampaignRequest;
  checked: CheckedRequest;
}

interface Reading {
  source: Source;
  purpose: ReadTask['purpose'];
  /** The name by which its caller may abandon it. */
  name: string | undefined;
  /** What the source has had to say so far. */
  warnings: string[];
}

/** A command has nobody to keep waiting, so it starts a thread only where reading beside writing repays the start. */
const largeSourceBytesForCommand = 16_000_000;
/** Further readings share the service's thread, taking turns with its other work. */
const maxReaderThreads = 4;
const writesPerSizeCheck = 50;

let readerThreads = 0;

function wantsThread({ settings, clock, engine }: Context, { spec, bytes }: Source): boolean {
  // A virtual clock cannot wait for a thread, and only the main thread can read standard input.
  const readsStdin = spec.kind === 'direct' && 'files' in spec.source && spec.source.files.includes('-');
  if (settings.threads === 0 || clock !== systemClock || readsStdin) return false;
  return readerThreads < maxReaderThreads && bytes >= (engine ? largeSourceBytes : largeSourceBytesForCommand);
}

async function runReader(context: Context, source: Source, task: ReadTask, host: ReaderHost): Promise<ReadResult> {
  if (!wantsThread(context, source)) return readRecipients(task, host);
  readerThreads++;
  try {
    const { readInThread } = await import('./reader-thread.js');
    return await readInThread(task, host);
  } finally {
    readerThreads--;
  }
}

/** Reads the source to its end, into `audience` if there is one. No write is left under way when it returns or throws. */
async function read(context: Context, reading: Reading, audience?: number): Promise<ReadResult> {
  const { scope } = context;
  const { source, purpose, name } = reading;
  const index = audience === undefined ? undefined : new IndexWriter(scope, audience);
  const suppressed = 'campaign' in purpose ? await SuppressedRows.open(scope, purpose.campaign.category) : undefined;
  let writes = 0;
  let lastWrite = Promise.resolve();

  async function write(blocks: PackedBlock[]): Promise<void> {
    await breathe();
    if (context.closed || (name !== undefined && context.abandoned.delete(name))) throw closedError();
    await suppressed?.add(blocks);
    if (!index || blocks.length === 0) return;
    if (writes % writesPerSizeCheck === 0) await checkRoomForAudience(context);
    writes++;
    await addBlocks(scope, index, blocks);
  }

  const host: ReaderHost = {
    pull: async () => (await source.pieces?.next())?.value,
    knownDead: (targets) => knownDead(scope.db.sql, scope, targets),
    write(blocks) {
      lastWrite = write(blocks);
      return lastWrite;
    },
  };
  try {
    // A saved audience is checked when it is sent to, since dead tokens come and go.
    const skipsDead = 'campaign' in purpose && (await listDead(scope, { limit: 1 })).length > 0;
    const task = { source: source.spec, purpose, packsBlocks: Boolean(index ?? suppressed), skipsDead };
    const result = await runReader(context, source, task, host);
    if (index) await finishBlocks(scope, index);
    return {
      ...result,
      suppressed: suppressed?.summary(result.summary.files),
      warnings: [...reading.warnings, ...result.warnings],
    };
  } finally {
    // Not awaited: behind a pull that waits on an idle stream, closing would hold back the error.
    source.pieces?.return(undefined).catch(() => {});
    await Promise.allSettled([lastWrite]);
  }
}

async function readIntoStore(context: Context, reading: Reading): Promise<LoadedAudience> {
  const { scope } = context;
  const screenedAtMs = scope.db.now();
  const audience = await beginAudience(scope);
  try {
    const { replaceKeyOf } = reading.source;
    return { ...(await read(context, reading, audience)), audience, borrowed: false, screenedAtMs, replaceKeyOf };
  } catch (error) {
    // If the store itself is what failed, retention removes the rows later.
    await dropAudience(scope, audience).catch(() => {});
    throw error;
  }
}

async function campaignReading(context: Context, { given, checked }: Request, name?: string): Promise<Reading> {
  const warnings: string[] = [];
  const source = await openSource(context, checked, warnings);
  source.bytes += await sizeOfFiles(checked.exclude ?? []);
  // The reader gets its rows from the source, and needs to know only that there is an audience.
  const campaign = { ...given, message: checked.template?.source, to: given.to && { files: [] } };
  return { source, purpose: { campaign, nowMs: checked.nowMs }, name, warnings };
}

/** For a plan. A saved audience is read too, since only its rows show which have died since they were saved. */
export async function countCampaignAudience(context: Context, request: Request, name?: string): Promise<ReadResult> {
  return read(context, await campaignReading(context, request, name));
}

/** A saved audience is read and stored again, like any other. */
export async function storeCampaignAudience(
  context: Context,
  request: Request,
  name?: string,
): Promise<LoadedAudience> {
  return readIntoStore(context, await campaignReading(context, request, name));
}

export async function loadCampaignAudience(context: Context, request: Request, name?: string): Promise<LoadedAudience> {
  const saved = await borrowSavedAudience(context.scope, request.checked);
  if (saved) return { ...saved, borrowed: true, screenedAtMs: 0 };
  return storeCampaignAudience(context, request, name);
}

export async function loadAudienceToSave(
  context: Context,
  from: AudienceSource,
  options: SaveOptions,
  name?: string,
): Promise<LoadedAudience> {
  return readIntoStore(context, { source: await openOwnSource(from), purpose: { save: options }, name, warnings: [] });
}
