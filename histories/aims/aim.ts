// An aimed history puts some work's rows in a state, and brings rules to bear on them while they are in it.
import type { Span } from '../judge/evidence.js';
import type { Delivery, Facts, Row } from '../judge/facts.js';
import type { CampaignArgs } from '../operations/campaigns.js';
import type { Operation, Sketch } from '../operations/operation.js';
import type { SinglesArgs } from '../operations/singles.js';
import type { Range } from '../people.js';

/** The step whose rows are aimed at. States and rules may change its arguments. */
export type Work = { to: Range } & (({ do: 'campaign' } & CampaignArgs) | ({ do: 'singles' } & SinglesArgs));

interface Aim {
  name: string;
  /** Absent if it suits both kinds of work. */
  only?: Work['do'];
}

export interface State extends Aim {
  /** Adds the steps that put the work's rows in this state. Returns when they are in it, counted from the work's step. */
  arrange(sketch: Sketch, work: Work): Span;
  /** Whether a row that had been taken was really in it then. The first state that says so counts. */
  holds(row: Row, atMs: number, delivery: Delivery, facts: Facts): boolean;
}

export interface Rule extends Aim {
  /** The states in which it can do nothing. */
  misses?: string[];
  /** It ends rows, holds them or moves time on, so that other rules no longer meet them as they were. */
  disturbs?: boolean;
  /** It needs many rows, so it comes only where it is the one aimed, and then alone. */
  isCostly?: boolean;
  /** Drawn while the rows are in their state. */
  operations?: Operation[];
  /** The features of `Sketch.sometimes` that it needs. */
  features?: string[];
  /** Gives the setup and the work what the rule needs to bite, before the state is arranged. */
  prepare?(sketch: Sketch, work: Work): void;
  /** For a rule that is no operation: makes it begin this long after the work's step. */
  schedule?(sketch: Sketch, work: Work, afterMs: number): void;
  /** The times at which it really came to bear on a row. */
  moments(row: Row, delivery: Delivery, facts: Facts): number[];
}
