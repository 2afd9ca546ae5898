import { ProcessClock, type VirtualClock } from '../src/simulator/clock.js';
import type { World } from '../src/simulator/world.js';
import { Dice } from './dice.js';
import { FaultyFcm } from './faulty-fcm.js';
import type { Setup } from './history.js';
import { Balancer } from './interfaces/servers.js';
import { type Call, Evidence } from './judge/evidence.js';
import type { Violation } from './judge/index.js';
import { Process } from './process.js';
import { Product, type Role } from './product.js';
import { RowMemory } from './row-memory.js';
import type { Backend } from './store/backend.js';
import { SharedStore } from './store/shared-store.js';
import { newWorld, termsOf } from './terms.js';

const maxProcesses = 4;

/** All that one history plays on: the world, the store, the processes, and the evidence that they leave. */
export class Stage {
  readonly world: World;
  readonly clock: VirtualClock;
  readonly dice: Dice;
  readonly evidence: Evidence;
  readonly store: SharedStore;
  readonly fcm: FaultyFcm;
  readonly balancer: Balancer;
  /** Every process that there has been, by id. */
  readonly processes: Process[] = [];
  readonly openCalls = new Set<Call>();
  /** Each gives the next time at which some work may become due. Skipping idle time stops there. */
  readonly appointments: ((nowMs: number) => number)[] = [];
  /** The operations and faults that have really taken effect. */
  readonly exercised: string[] = [];
  readonly notes: { atMs: number; text: string }[] = [];
  /** The first thing that went wrong while it played. */
  violation: Violation | undefined;
  /** The store has commits that it is about to forget. */
  lagging = false;
  /** While time is being skipped, resolves at its end. No process starts meanwhile. */
  skipping: Promise<void> | undefined;
  faultsHaveStopped = false;
  /** How many people have read a plan, and are about to approve it. */
  approvers = 0;
  readonly #faultEnds = new Set<() => void>();
  readonly rows = new RowMemory();
  #observer: Promise<Product> | undefined;

  constructor(
    readonly setup: Setup,
    backend: Backend,
  ) {
    this.world = newWorld(setup);
    this.clock = this.world.clock;
    this.dice = new Dice(~setup.seed);
    this.evidence = new Evidence(termsOf(setup));
    this.store = new SharedStore(backend, this.clock);
    this.fcm = new FaultyFcm(this);
    this.balancer = new Balancer(this.clock, () => this.exercised.push('servers take turns'));
  }

  now(): number {
    return this.clock.now();
  }

  wait(ms: number): Promise<void> {
    return new Promise((resolve) => this.clock.after(ms, resolve));
  }

  /** A line for whoever reads a failure. */
  note(text: string): void {
    this.notes.push({ atMs: this.now(), text });
  }

  fail(promise: string, detail: string): void {
    this.violation ??= { promise, detail };
  }

  /** Calls `end` after this long, or sooner if the faults stop. */
  endFaultAfter(ms: number, end: () => void): void {
    const endOnce = () => {
      if (this.#faultEnds.delete(endOnce)) end();
    };
    this.#faultEnds.add(endOnce);
    this.clock.after(ms, endOnce);
  }

  stopFaults(): void {
    this.faultsHaveStopped = true;
    this.store.traps.clear();
    for (const end of this.#faultEnds) end();
  }

  /** A process that only reads, and that no fault touches. */
  observer(): Promise<Product> {
    const clock = new ProcessClock(this.clock);
    const client = {
      clock,
      canBeTrapped: false,
      cutOff: false,
      gone: false,
      latencyMs: () => 0,
      committed() {},
      stalledStore() {},
    };
    this.#observer ??= Product.open(this.world, this.setup, this.workerRole(), {
      clock,
      store: this.store.dialectFor(client),
    });
    return this.#observer;
  }

  workerRole(): Role {
    const region = this.processes.length % 2 === 0 ? 'east' : 'west';
    return { takes: 'everything', quotaPerMinute: this.setup.quotaPerMinute, region };
  }

  /** A new process that has opened the store, unless there are enough already or it could not. */
  async openProcess(role: Role): Promise<Process | undefined> {
    while (this.skipping) await this.skipping;
    if (this.processes.filter(({ alive }) => alive).length >= maxProcesses && this.worker(0)) return undefined;
    const process = new Process(this.processes.length, role, this);
    this.processes.push(process);
    this.note(`process ${process.id} starts, to take ${role.takes}`);
    return (await process.open()) ? process : undefined;
  }

  async startWorker(role = this.workerRole()): Promise<boolean> {
    const process = await this.openProcess(role);
    return process ? process.start() : false;
  }

  /** As many as the history begins with. */
  async startWorkers(): Promise<void> {
    await Promise.all(Array.from({ length: this.setup.processes }, () => this.startWorker()));
  }

  /** One of the workers that a user could call now. Any number names one, so a step survives shrinking. */
  worker(number: number): Process | undefined {
    const ready = this.processes.filter(({ ready, isWorker }) => ready && isWorker);
    return ready[number % ready.length];
  }
}
