import type { Generated } from 'kysely';
import type { CampaignState, Counts } from '../contract/states.js';

/** The deadline of rows that never expire. */
export const noDeadline = Date.UTC(9999, 0);

/** A name that leads to a single send, and goes with its result. */
type SingleKey = {
  scope: number;
  key: string;
  block: number;
  slot: number;
};

type CapMessage = { scope: number; person: number; campaign: number; single: number; category: string; at: number };

/** Times are Unix milliseconds on the database's clock. Large fixed values and small changing ones never share a row. */
export interface Schema {
  /** A row for each migration that the store has had. */
  pushpace_format: { version: number };
  /** One row, in a store that takes part in a copy. See moving/move.ts. */
  moves: {
    stage: 'arriving' | 'leaving' | 'left';
    /** Where the other store is, for people. */
    other: string;
    /** These tell the two stores from any others, and this run of the copy from any other. */
    source: string;
    target: string;
    attempt: string;
  };
  /** One project at one destination. Its row is also the lock for whatever must be decided once. */
  scopes: { id: Generated<number>; project: string; destination: string; salt: string; pace: string | null };
  /** Seldom-changed JSON values of a scope: its controls and its rollout. */
  documents: { scope: number; name: string; body: string };
  /** A live process's lease, on its share of the rate and on every chunk that names it as holder. */
  workers: { id: string; scope: number; expires_at: number; sequence: number; report: string; format: number };
  /** A list of recipients. It has a name when it is saved, and else lives as long as its campaign. */
  audiences: {
    id: Generated<number>;
    scope: number;
    name: string | null;
    touched_at: number;
    summary: string | null;
    /** Something may be reading its rows until then, so they are kept even if it is replaced or removed. */
    read_until: Generated<number>;
    /** For a selection, the saved audience whose blocks its own refer to. */
    source: number | null;
    /** How many of its own rows to send have been erased. Its summary still counts them. */
    erased: Generated<number>;
  };
  /** Rows, written once. Those of single sends and retries have no audience, and go when their chunk does. */
  blocks: {
    id: Generated<number>;
    audience: number | null;
    size: number;
    /** Which of its audience's cohorts it belongs to. It is negative for rows that are skipped. */
    cohort: number;
    payload: string;
    /** These three are described in audiences/blocks.ts. */
    source: number | null;
    digests: string | null;
    targets: string | null;
  };
  /** One column of one block of a saved audience. See audiences/values.ts. */
  block_columns: { block: number; name_digest: number; payload: string };
  /** The further user ids of some of a block's rows, as JSON by slot. */
  shared_devices: { block: number; user_ids: string };
  /** One bucket of one segment. See lookup-index.ts. */
  lookup_index: { scope: number; audience: number; first_block: number; bucket: number; entries: string };
  /** Whom a block of single sends was for. See single-recipients.ts. */
  single_recipients: { scope: number; block: number; at: number; payload: string };
  /** See suppressions.ts. */
  suppressions: {
    id: Generated<number>;
    scope: number;
    digest: number;
    who: string;
    /** `user` unless `who` is plainly a target. */
    kind: 'target' | 'user';
    /** Empty in one that covers everything. */
    category: string;
    at: number;
  };
  suppression_log: { scope: number; page: number; digests: string };
  /** That a message was or may have been sent to a person, who is a digest. See caps/uses.ts. */
  cap_uses: CapMessage & { tier: number; accepted: number };
  /** That one is about to be. See caps/holds.ts. */
  cap_holds: CapMessage & { id: number };
  /** How many of those two there have been, and where retention has got to. Its row is the lock on both. */
  cap_counters: {
    scope: number;
    uses: number;
    holds: number;
    tidy_from: Generated<number>;
    tidy_at: Generated<number>;
  };
  /** Lets the rule for reruns find a campaign by an amended message. The message itself is in the campaign's spec. */
  amendments: { campaign: number; version: number; message_digest: string };
  /** Which rows of a block belong to a correction. See corrections.ts. */
  correction_blocks: { campaign: number; block: number; size: number; marks: string };
  /** Each scope also has one with an empty name, which holds its single sends. */
  campaigns: {
    id: Generated<number>;
    scope: number;
    name: string;
    /** The same for the same message. Empty for a campaign that never counts as an earlier run, such as a dry run. */
    message_digest: Generated<string>;
    audience: number | null;
    created_at: number;
    /** Small facts for lists, as JSON. */
    header: string;
    /** The message and how to send it, as JSON. */
    spec: string;
    /** How long its rows are kept after it has ended. Null for as long as its scope keeps them. */
    keep_ms: number | null;
    /** Its former audience, while that and its results are still being removed. */
    removing: number | null;
    /** 1 once a person has deleted it. The row stays, so that its id stays taken. */
    deleted: Generated<number>;
    /** For a correction, the campaign that it corrects. */
    corrects: number | null;
  };
  progress: Counts & {
    campaign: number;
    scope: number;
    state: CampaignState;
    cause: string | null;
    rate: number | null;
    /** The most urgent lane that it has rows in. */
    lane: Generated<number>;
    forced: number;
    /** The version of its message that is in force. */
    version: Generated<number>;
    /** 1 when it is paused because its process was stopped, and not because a person paused it. */
    interrupted: Generated<number>;
    maybe_sent: number;
    /** Of `skipped`, the rows that were skipped when their turn came, by reason. */
    skipped_suppressed: Generated<number>;
    skipped_capped: Generated<number>;
    skipped_dead: Generated<number>;
    skipped_erased: Generated<number>;
    active_at: number;
    /** Two recent times, each with how many rows had been answered by then. See `recentRate`. */
    mark_at: Generated<number>;
    mark_answered: Generated<number>;
    earlier_at: Generated<number>;
    earlier_answered: Generated<number>;
    /** For the single sends: how many of `total` retention has removed. */
    forgotten: Generated<number>;
  };
  /** A block's unfinished work for one campaign. */
  chunks: {
    id: Generated<number>;
    campaign: number;
    block: number;
    queue: number;
    /** During a move between regions, the side whose workers must send it: `old` or `new`. Empty for any. */
    route: string;
    due_at: number;
    /** A dead worker's chunk waits until then. It keeps `due_at`, and so its place at the head of its queue. */
    rests_until: Generated<number>;
    /** The earliest of its rows' deadlines. */
    deadline: number;
    holder: string | null;
    /** The version of its campaign's message under which it was last claimed. */
    version: Generated<number>;
    remaining: number;
    marks: string;
  };
  /** What became of rows of one block, in the order learned. */
  results: { id: Generated<number>; campaign: number; block: number; size: number; at: number; payload: string };
  /** `key` is the token in a form that can be indexed. `target` is only set when the key had to be cut short. */
  dead: {
    scope: number;
    key: string;
    digest: number;
    target: string | null;
    row_id: string | null;
    user_id: string | null;
    user_digest: number | null;
    reason: string;
    at: number;
  };
  /** `message_digest` tells whether a second message with the key is the same one. */
  idempotency_keys: SingleKey & { message_digest: string };
  /** The newest single send with one replace key to one target. `key` is a digest of both. */
  replace_keys: SingleKey;
  /** Shows that the store still has the commit that took some single sends, of which this is the first. */
  submission_markers: SingleKey;
  /** Where some of a thin client's numbered sends were stored. See origins.ts. */
  single_origins: SingleKey & { addresses: string };
  /** A campaign that has a replace key or states its tags, for as long as it has its rows. See replace/keys.ts. */
  campaign_keys: {
    campaign: number;
    scope: number;
    replace_key: string | null;
    tags: string | null;
    /** The campaign whose place it has: its own id, unless it is a correction or a resend. */
    original: number;
    /** When that was launched or, if it was scheduled, was to start. It orders campaigns that share only their tags. */
    due_at: number;
    /** 1 from a launch that needs approval until it gets that. Meanwhile it supersedes nothing. */
    unapproved: Generated<number>;
  };
  /** A single send that came after a campaign with its replace key. `key` is as in `replace_keys`. */
  later_singles: { campaign: number; key: string };
  /** Single sends that must no longer go out. */
  withdrawals: { block: number; slot: number; reason: string };
  /** A page of the targets and user ids that an erasure is for, as JSON. See erasure/erasures.ts. */
  erasure_names: { scope: number; erasure: string; names: string; hashed_in: number | null; hashed_at: number | null };
  /** The topics that a webhook wants. `hook` is a digest of its address. */
  subscriptions: { scope: number; hook: string; topic: string; seen_at: number };
  /** Events for one subscription, as a JSON list. A row has a `batch` from the first attempt to deliver it. */
  webhook_outbox: {
    id: Generated<number>;
    scope: number;
    hook: string;
    topic: string;
    at: number;
    size: number;
    batch: string | null;
    attempts: Generated<number>;
    due_at: Generated<number>;
    body: string;
  };
  /** A server's named keys. `info` is the JSON of what each allows. */
  api_keys: { name: string; digest: string; info: string };
  /** A file that a server was given. `whole` is 0 while it arrives. */
  uploads: { id: string; scope: number; name: string; bytes: number; whole: number; expires_at: number };
  upload_pieces: { upload: string; place: number; content: Uint8Array };
  /** A campaign that waits to be launched. `body` is JSON, and `audience` is null if it borrows a saved one. */
  drafts: { id: string; scope: number; audience: number | null; expires_at: number; body: string };
  /** An address that may be downloaded once, and the key that asked for it, both as digests. */
  tickets: { digest: string; scope: number; key_digest: string; expires_at: number };
  /** Who changed what. `details` is JSON. */
  audit: {
    id: Generated<number>;
    scope: number;
    at: number;
    actor: string;
    action: string;
    subject: string;
    details: string;
  };
  /** Requests in the minute that begins `at`. See usage.ts. */
  usage: {
    scope: number;
    at: number;
    writer: string;
    requests: number;
    client_errors: number;
    throttled: number;
    quota: number;
  };
}

export const tables = Object.keys({
  pushpace_format: 0,
  moves: 0,
  scopes: 0,
  documents: 0,
  workers: 0,
  audiences: 0,
  blocks: 0,
  block_columns: 0,
  shared_devices: 0,
  lookup_index: 0,
  single_recipients: 0,
  suppressions: 0,
  suppression_log: 0,
  cap_uses: 0,
  cap_holds: 0,
  cap_counters: 0,
  amendments: 0,
  correction_blocks: 0,
  campaigns: 0,
  progress: 0,
  chunks: 0,
  results: 0,
  dead: 0,
  idempotency_keys: 0,
  replace_keys: 0,
  submission_markers: 0,
  single_origins: 0,
  campaign_keys: 0,
  later_singles: 0,
  withdrawals: 0,
  erasure_names: 0,
  subscriptions: 0,
  webhook_outbox: 0,
  api_keys: 0,
  uploads: 0,
  upload_pieces: 0,
  drafts: 0,
  tickets: 0,
  audit: 0,
  usage: 0,
} satisfies Record<keyof Schema, 0>) as (keyof Schema)[];
