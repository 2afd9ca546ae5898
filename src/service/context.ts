import type { ServiceEvent } from '../contract/events.js';
import type { OperationName } from '../contract/index.js';
import type { Settings } from '../contract/settings.js';
import type { Engine } from '../engine/engine.js';
import type { Clock } from '../runtime/clock.js';
import type { NewAuditEntry } from '../store/access/audit.js';
import type { Sql } from '../store/database.js';
import type { Scope } from '../store/scope.js';
import type { Actor } from './access/callers.js';

/** What an audit entry says of a change. Its details must hold no secret, token or message. */
export interface Change extends Omit<NewAuditEntry, 'actor'> {
  /** `keepResults` is the one change that a process makes by starting. */
  action: OperationName | 'keepResults';
}

export interface Place {
  project: string;
  destination: string;
}

/** What the service's operations share. */
export interface Context {
  readonly scope: Scope;
  readonly project: string;
  readonly destination: string;
  /** The others in the store that fit the settings, if any of them would do. */
  readonly otherPlaces: Place[];
  readonly settings: Settings;
  readonly clock: Clock;
  random(): number;
  /** Who asked for the change that is running, if it came through a server. */
  caller(): Actor | undefined;
  /** The caller's name, or else this process's own user and host. */
  actor(): string;
  /** Every operation that is declared with `changes` calls this, in the transaction that makes the change. */
  audit(trx: Sql, change: Change): Promise<void>;
  /** The setting, in a service that a server has opened. */
  approveAbove?: number;
  /** Absent until `start`. */
  engine: Engine | undefined;
  closed: boolean;
  /** Readings of an audience that their callers have given up on, until they notice. */
  readonly abandoned: Set<string>;
  emit(event: ServiceEvent): void;
  listen(listener: (event: ServiceEvent) => void): () => void;
}
