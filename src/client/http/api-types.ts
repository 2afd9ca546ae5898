// The JSON of the REST API, for the server and its clients alike. It holds types only.
//
// Every route but those marked open takes `Authorization: Bearer KEY`. Routes under /api take `?project=` (default: the
// first). A refusal is an `ApiError`. "send" marks what a send-only key may use.
//
//   GET    /healthz, /readyz                      open
//   GET    /, /app.js, /app.css                   open: the dashboard's files
//   GET    /metrics                               Prometheus text
//   POST   /v1/projects/P/messages:send           send: FCM's own request and answers
//   GET    /api/openapi.json
//   GET    /api/projects                          → ProjectInfo[]
//   GET    /api/overview                          → Overview
//   GET    /api/store                             → StoreInfo
//   GET    /api/history?since=MS                  → History
//   GET    /api/settings                          → ControlsView
//   PATCH  /api/settings                          ControlsChange → ControlsView
//   POST   /api/messages                          send: MessageBody → 202 (200 if it has ended) MessageReceipt
//   POST   /api/messages/batch                    send: BatchBody → 202 BatchReceipt
//   GET    /api/messages/:id                      send: → SingleResult
//   POST   /api/uploads?name=FILE                 the file's bytes, of any content type → 201 Upload
//   DELETE /api/uploads/:id                       → 204
//   POST   /api/plans                             CampaignBody → CampaignPlan
//   POST   /api/drafts                            CampaignBody → 201 Prepared
//   POST   /api/drafts/:id/launch                 → Launched
//   DELETE /api/drafts/:id                        → 204
//   GET    /api/campaigns?state=a,b&limit=N       → CampaignStatus[]
//   POST   /api/campaigns                         CampaignBody → 201 (200 if resumed) Launched
//   GET    /api/campaigns/:id                     → CampaignStatus
//   PATCH  /api/campaigns/:id                     { rate: number | null } → CampaignStatus
//   POST   /api/campaigns/:id/pause|resume|cancel → CampaignStatus. Resume takes ?force=true
//   GET    /api/campaigns/:id/results             ?format=ndjson|csv&outcome=a,b → a file of RecipientResult
//   GET    /api/campaigns/:id/recipient?target=T  → RecipientResult[], one for each row with that target
//   GET    /api/audiences                         → AudienceInfo[]
//   PUT    /api/audiences/:name                   AudienceBody → AudienceInfo
//   DELETE /api/audiences/:name                   → 204
//   GET    /api/dead-tokens?format=&since=MS      → a file of { target, id, reason, time }
//   GET    /api/dead-tokens/count                 → { count }
//   POST   /api/dead-tokens/clear                 { targets: string[] } or { all: true } → { cleared }
//   GET    /api/rollout                           → RolloutView, or null
//   POST   /api/rollout/plan                      RolloutPlanBody → RolloutPlan
//   POST   /api/rollout/start                     { plan, allowUnsafe? } → RolloutView
//   POST   /api/rollout/pause|resume|advance|back|abort → RolloutView
//   POST   /api/rollout/clear                     → 204
//   POST   /api/rollout/on-new-path               send: { keys: string[] } → { onNewPath: boolean[] }
//   POST   /api/downloads                         { path: "/api/…" } → Download
import type { ErrorCode } from '../../contract/errors.js';
import type { Lane } from '../../policy/lanes.js';
import type { RolloutRoute } from '../../policy/rollout/index.js';
import type { PlanOptions } from '../../policy/rollout/plan.js';
import type {
  CampaignOptions,
  CampaignStatus,
  Outcome,
  SaveOptions,
  Service,
  SingleResult,
} from '../../service/index.js';
import type { SendOptions } from '../singles.js';

export type { Lane } from '../../policy/lanes.js';
export type { RolloutEvent, RolloutPlan } from '../../policy/rollout/index.js';
export type {
  AudienceInfo,
  CampaignPlan,
  CampaignState,
  CampaignStatus,
  ControlsChange,
  ControlsView,
  Counts,
  Outcome,
  Overview,
  Phase,
  Prepared,
  RecipientResult,
  RolloutView,
  SingleResult,
  WorkerView,
} from '../../service/index.js';

export interface ApiError {
  error: { code: ErrorCode | 'unauthorized' | 'forbidden' | 'too-large' | 'internal'; message: string };
}

export interface ProjectInfo {
  project: string;
  destination: string;
}

export type StoreInfo = Awaited<ReturnType<Service['store']>>;

/** One second of the whole fleet. Rates are requests a second. */
export interface HistoryPoint {
  atMs: number;
  sent: number;
  allowed: number;
  ceiling: number;
  /** Null when nothing was answered. */
  p50Ms: number | null;
  p95Ms: number | null;
  /** How many since the point before, by cause. */
  refusals: Record<string, number>;
  backlog: Record<Lane, number>;
}

export interface History {
  nowMs: number;
  /** Oldest first: those after `since`, within the last 30 minutes. */
  points: HistoryPoint[];
  /** Those within 30 minutes of now, either way. Empty when they are turned off. */
  quietWindows: { fromMs: number; toMs: number }[];
}

export interface MessageBody extends SendOptions {
  message: unknown;
  /** Hold the reply for up to 10 s, for the outcome. */
  wait?: boolean;
}

/** `repeat`: its key was known, and this is the earlier message. */
export type MessageReceipt = Pick<SingleResult, 'id' | 'outcome'> & Partial<SingleResult> & { repeat: boolean };

/** Its options apply to every message that has none of its own. Give `messages`, or `message` with `tokens`. */
export interface BatchBody extends Omit<SendOptions, 'key'> {
  /** Each is a bare message, or `{ message, ...options }`. */
  messages?: unknown[];
  message?: unknown;
  tokens?: string[];
}

export interface BatchReceipt {
  taken: number;
  refused: number;
  /** In the order given. */
  results: ({ id: string; repeat: boolean } | ApiError)[];
}

export interface Upload {
  id: string;
  name: string;
  bytes: number;
  expiresAtMs: number;
}

/** `uploads` holds the ids of uploads. Nothing here can name a file on the server. */
export type ApiSource = { uploads: string[] } | { rows: unknown[] };
export type ApiAudience =
  ApiSource | { saved: string } | { campaign: string; outcomes: Outcome[]; includeMaybeSent?: boolean };

export interface CampaignBody extends Omit<CampaignOptions, 'exclude'> {
  message?: unknown;
  to?: ApiAudience;
  /** The ids of uploads whose targets are left out. */
  exclude?: string[];
}

export interface Launched {
  status: CampaignStatus;
  /** It is an earlier campaign, and no new one was made. */
  resumed: boolean;
}

export interface AudienceBody extends SaveOptions {
  from: ApiSource;
}

export interface RolloutPlanBody extends Omit<PlanOptions, 'route'> {
  /** The name of a route in the server's config, or a route equal to one, or a region alone. */
  route?: string | RolloutRoute;
}

/** `url` is a path on this server that needs no key, and works once, within a minute. */
export interface Download {
  url: string;
}
