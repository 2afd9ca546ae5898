// Loads an audience whole, before anything is sent to it.
import type { AudienceSource } from '../../../contract/audiences.js';
import type { SaveOptions } from '../../../contract/campaign-options.js';
import type { CampaignRequest } from '../../../contract/drafts.js';
import { beginAudience, dropUnnamedAudience } from '../../../store/audiences/audiences.js';
import { readErasures } from '../../../store/erasure/erasures.js';
import { type CheckedRequest, checkRequest } from '../../campaigns/request.js';
import type { Context } from '../../context.js';
import { eraseFromLoaded } from '../../people/erasure/loaded.js';
import type { ReadResult } from '../reader/reader.js';
import { sizeOfFiles } from '../reader/thread-use.js';
import { borrowSavedAudience, variesByRow } from './borrow.js';
import { type FirstCampaign, readFirstCampaign, withInheritedOptions } from './resend.js';
import { type Reading, read } from './serve-reader.js';
import { openOwnSource, openSource, type Source } from './sources.js';

export interface StoredAudience extends Pick<ReadResult, 'summary'> {
  audience: number;
  /** The audience is a saved one, used as it stands. */
  borrowed: boolean;
  /** When its rows were checked against the dead tokens. */
  screenedAtMs: number;
  replaceKeyOf?: Source['replaceKeyOf'];
}

export interface LoadedAudience extends StoredAudience, ReadResult {
  /** The saved audience that it is, or was read from. */
  saved?: number;
}

/** A request as its caller gave it, which is the form that can cross a thread, and as checked. */
interface Request {
  given: CampaignRequest;
  checked: CheckedRequest;
  first: FirstCampaign | undefined;
  erasuresVersion: number;
}

export async function readRequest({ scope }: Context, stated: CampaignRequest): Promise<Request> {
  const { version: erasuresVersion } = await readErasures(scope);
  const first = await readFirstCampaign(scope, stated);
  const given = first ? withInheritedOptions(stated, first) : stated;
  return { given, checked: await checkRequest(given, scope.db.now()), first, erasuresVersion };
}

/** `erasuresVersion` is from when it was asked for. Whoever has been erased since is erased from it too. */
async function readIntoStore(context: Context, reading: Reading, erasuresVersion: number): Promise<LoadedAudience> {
  const { scope } = context;
  const { selection, saved, replaceKeyOf } = reading.source;
  const screenedAtMs = scope.db.now();
  const audience = await beginAudience(scope, selection && saved?.id);
  try {
    const result = await read(context, reading, audience);
    await eraseFromLoaded(scope, audience, erasuresVersion);
    return { ...result, audience, saved: saved?.id, borrowed: false, screenedAtMs, replaceKeyOf };
  } catch (error) {
    // If the store itself is what failed, retention removes the rows later.
    await dropUnnamedAudience(scope, audience).catch(() => {});
    throw error;
  }
}

/** A saved audience that can be sent to as it stands, or else what must be read. */
async function open(
  context: Context,
  { given, checked, first }: Request,
  name?: string,
  mayBorrow = true,
): Promise<LoadedAudience | Reading> {
  const warnings: string[] = [];
  const source = await openSource(context, checked, first, warnings);
  const saved = mayBorrow ? source.saved : undefined;
  const borrowed = saved && (await borrowSavedAudience(context.scope, saved, checked));
  if (borrowed) return { ...borrowed, audience: saved.id, saved: saved.id, borrowed: true, screenedAtMs: 0 };
  source.bytes += await sizeOfFiles(checked.exclude ?? []);
  // The reader gets its rows from the source, and needs to know only that there is an audience.
  const campaign = { ...given, message: checked.template?.source, to: given.to && { files: [] } };
  const { category, excludeCampaigns, nowMs } = checked;
  return { source, purpose: { campaign, nowMs }, category, excludeCampaigns, name, warnings };
}

/** For a plan, which also finds the largest message. Nothing is stored. */
export async function countCampaignAudience(context: Context, request: Request, name?: string): Promise<ReadResult> {
  const opened = await open(context, request, name, !variesByRow(request.checked.template));
  return 'borrowed' in opened ? opened : read(context, opened);
}

export async function loadCampaignAudience(context: Context, request: Request, name?: string): Promise<LoadedAudience> {
  const opened = await open(context, request, name);
  return 'borrowed' in opened ? opened : readIntoStore(context, opened, request.erasuresVersion);
}

export async function loadAudienceToSave(
  context: Context,
  from: AudienceSource,
  options: SaveOptions,
  name?: string,
): Promise<LoadedAudience> {
  const { version } = await readErasures(context.scope);
  const source = await openOwnSource(from);
  return readIntoStore(context, { source, purpose: { save: options }, name, warnings: [] }, version);
}
