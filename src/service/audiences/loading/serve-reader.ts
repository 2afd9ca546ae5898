// Runs the reader, in a thread of its own if the audience is large, while this thread feeds it and writes its blocks.

import { systemClock } from '../../../runtime/clock.js';
import { audienceRemoved, readStoredBlocks } from '../../../store/audiences/read-blocks.js';
import { readTargets } from '../../../store/audiences/read-targets.js';
import { finishBlocks } from '../../../store/audiences/write-blocks.js';
import { breathe } from '../../../store/database.js';
import { IndexWriter } from '../../../store/people/index-writer.js';
import type { Context } from '../../context.js';
import type { ReaderHost } from '../reader/host.js';
import { type ReaderResult, type ReadResult, type ReadTask, readRecipients } from '../reader/reader.js';
import { isWorthAThread, type Load, startReader } from '../reader/thread-use.js';
import { BlockWriter } from './block-writer.js';
import { readReached } from './reached.js';
import { openScreen } from './screens.js';
import { addOtherUserIds, excludeLate } from './shared-devices.js';
import type { Source } from './sources.js';

export interface Reading {
  source: Source;
  purpose: ReadTask['purpose'];
  category?: string;
  excludeCampaigns?: string[];
  /** The name by which its caller may abandon it. */
  name: string | undefined;
  /** What the source has had to say so far. */
  warnings: string[];
}

/** Further readings share the service's thread, taking turns with its other work. */
const maxReaderThreads = 4;

let readerThreads = 0;

const tokenBytes = 160;
/** Wide rows make the guess too high, and room for this many takes 20 MB. */
const maxExpectedRows = 1_800_000;

const expectedRowsOf = ({ bytes }: Source) =>
  Number.isFinite(bytes) ? Math.min(bytes / tokenBytes, maxExpectedRows) : 0;

async function runReader(
  context: Context,
  { spec, bytes }: Source,
  task: ReadTask,
  host: ReaderHost,
): Promise<ReaderResult> {
  const files = spec.kind === 'direct' && 'files' in spec.source ? spec.source.files : [];
  const load: Load = {
    bytes,
    files,
    job: 'save' in task.purpose ? 'save' : task.selection ? 'selection' : 'campaign',
    isBesideSending: context.engine !== undefined,
  };
  // A virtual clock cannot wait for a thread.
  const mayStart = context.clock === systemClock && readerThreads < maxReaderThreads;
  if (!mayStart || !isWorthAThread(load, context.settings)) return readRecipients(task, host, true);
  readerThreads++;
  try {
    const { readInThread } = await import('../reader/thread.js');
    return await readInThread(startReader(load), task, host);
  } finally {
    readerThreads--;
  }
}

/** The part of the host that reads a saved audience. */
function savedBlockReader({ scope }: Context): Pick<ReaderHost, 'readBlocks' | 'readTargets'> {
  async function forEachBlock<Part>(blocks: readonly unknown[], read: () => Promise<Part[]>): Promise<Part[]> {
    await breathe();
    const parts = await read();
    if (parts.length < blocks.length) throw audienceRemoved();
    return parts;
  }
  return {
    readBlocks: (ids, parts) => forEachBlock(ids, () => readStoredBlocks(scope.db.sql, ids, parts)),
    readTargets: (wanted) => forEachBlock(wanted, () => readTargets(scope.db, wanted)),
  };
}

/** Reads the source to its end, into `audience` if there is one. No write is left under way when it returns or throws. */
export async function read(context: Context, reading: Reading, audience?: number): Promise<ReadResult> {
  const { scope } = context;
  const { source, purpose, name } = reading;
  const index = audience === undefined ? undefined : new IndexWriter(scope, audience);
  const reached = readReached(scope, reading.excludeCampaigns ?? []);
  const writer = new BlockWriter(context, index, name);
  try {
    // A saved audience is screened when it is sent to, since dead tokens and opt-outs come and go.
    const screen = 'campaign' in purpose ? await openScreen(scope, reading.category) : undefined;
    const host: ReaderHost = {
      ...savedBlockReader(context),
      pull: async () => (await source.pieces?.next())?.value,
      pullReached: async () => (await reached.next()).value,
      screen: async (digests) => screen?.(digests),
      write: (blocks) => writer.write(blocks),
    };
    const { spec, selection } = source;
    const task = {
      source: spec,
      selection,
      purpose,
      expectedRows: expectedRowsOf(source),
      packsBlocks: index !== undefined,
      screens: screen !== undefined,
    };
    const { excludedLate, ...result } = await runReader(context, source, task, host);
    const { summary } = result;
    await writer.finish();
    if (index) {
      await excludeLate(scope, index, summary, excludedLate);
      await finishBlocks(scope, index);
      const mayShareDevices = Object.keys(summary.skipped).length > 0 && summary.userIds.kind === 'column';
      const sharedRows = mayShareDevices
        ? await addOtherUserIds(scope, index.audience, selection && source.saved?.id)
        : 0;
      summary.indexRows = index.bucketCount + sharedRows;
    }
    return { ...result, warnings: [...reading.warnings, ...result.warnings] };
  } finally {
    // Not awaited: behind a pull that waits on an idle stream, closing would hold back the error.
    source.pieces?.return(undefined).catch(() => {});
    await writer.settled();
  }
}
