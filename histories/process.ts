import type { Service } from '../src/service/index.js';
import { ProcessClock } from '../src/simulator/clock.js';
import { throughCli } from './interfaces/cli.js';
import type { Interface } from './interfaces/interface.js';
import { throughLibrary } from './interfaces/library.js';
import { throughServers } from './interfaces/servers.js';
import type { Call, Life, Silence } from './judge/evidence.js';
import { errorCodeOf, Product, type Role, rampOf } from './product.js';
import type { Stage } from './stage.js';
import { type Client, stalledTransactionMs } from './store/connection.js';

/** One process of the product, and what can be done to it. Each of these leaves its trace in the evidence. */
export class Process implements Client {
  readonly canBeTrapped = true;
  readonly clock: ProcessClock;
  readonly life: Life;
  lastCommitAtMs = 0;
  #onVanish = () => {};
  readonly vanished = new Promise<void>((resolve) => {
    this.#onVanish = resolve;
  });
  /** Absent until it has opened the store. */
  #product: Product | undefined;
  #stopping = false;
  #freezes = 0;
  #cuts = 0;
  readonly #calls = new Set<Call>();
  readonly #stage: Stage;

  constructor(
    readonly id: number,
    readonly role: Role,
    stage: Stage,
  ) {
    this.#stage = stage;
    this.clock = new ProcessClock(stage.clock);
    const never = Number.POSITIVE_INFINITY;
    this.life = {
      process: id,
      takes: role.takes,
      quotaPerMinute: role.quotaPerMinute,
      rampMs: rampOf(role, stage.setup),
      region: role.region,
      fanoutsPerSecond: role.fanoutsPerSecond,
      quietWindows: role.quietWindows,
      blackouts: role.blackouts,
      fromMs: stage.now(),
      toMs: never,
      working: { fromMs: never, toMs: never },
    };
    stage.evidence.lives.push(this.life);
  }

  get gone(): boolean {
    return this.life.toMs <= this.#stage.now();
  }

  get cutOff(): boolean {
    return this.#cuts > 0;
  }

  /** It has neither gone nor been told to. */
  get alive(): boolean {
    return !this.#stopping && !this.gone;
  }

  /** It takes any work, and stays until it is stopped. */
  get isWorker(): boolean {
    return this.role.takes === 'everything' && !this.role.script;
  }

  /** For a call that leaves no record. */
  get product(): Product {
    if (!this.#product) throw new Error(`Process ${this.id} has not opened the store`);
    return this.#product;
  }

  get awaitsSingles(): boolean {
    return this.alive && this.#product?.awaitsSingles === true;
  }

  /** A user could call it now. */
  get ready(): boolean {
    return this.alive && !this.clock.frozen && this.life.working.fromMs <= this.#stage.now();
  }

  latencyMs(): number {
    return this.#stage.dice.between(0, this.#stage.setup.maxStoreLatencyMs);
  }

  committed(): void {
    this.lastCommitAtMs = this.#stage.now();
  }

  stalledStore(): void {
    const fromMs = this.#stage.now();
    this.#stage.evidence.silences.push({ fromMs, toMs: fromMs + stalledTransactionMs });
  }

  /** Opens the store. Returns false, and is gone, if it could not. */
  async open(): Promise<boolean> {
    const stage = this.#stage;
    const call = await this.#record(() =>
      Product.open(
        stage.world,
        stage.setup,
        this.role,
        { clock: this.clock, store: stage.store.dialectFor(this) },
        (service) => this.#interfaceTo(service),
      ),
    );
    this.#product = call.answer;
    if (!this.#product || !this.alive) {
      await this.exit();
      return false;
    }
    await this.#product.listen({
      ended: (report) => stage.evidence.reports.push({ ...report, atMs: stage.now(), process: this.id }),
      noticed: (notice) => stage.evidence.notices.push({ ...notice, atMs: stage.now(), process: this.id }),
      broke: (message) => stage.fail('The engine keeps its own invariants', `process ${this.id}: ${message}`),
    });
    return true;
  }

  #interfaceTo(service: Service): Interface | undefined {
    const { setup, balancer, evidence } = this.#stage;
    const { takes, script, attends = false } = this.role;
    if (setup.through === 'library')
      return takes === 'everything'
        ? throughLibrary(service, this.clock, (event) => evidence.heard.add(event))
        : undefined;
    if (setup.through === 'servers')
      return this.isWorker
        ? throughServers(service, this, balancer, (reply) => evidence.relayed.push(reply))
        : undefined;
    if (setup.through !== 'cli' || script) return undefined;
    return throughCli(service, this.clock, attends, {
      exited: (exit) => evidence.exits.push({ ...exit, atMs: this.#stage.now() }),
      interrupted: (campaign) => {
        const call = this.#newCall<never>();
        this.#calls.add(call);
        evidence.steerings.push({ campaign, action: 'pause', call });
      },
    });
  }

  /** Begins to send. Returns false, and is gone, if it could not. */
  async start(campaign?: string): Promise<boolean> {
    const call = await this.call((product) => product.start(this.role, campaign)).ended;
    if (call.error) await this.exit();
    else if (this.alive) this.life.working.fromMs = this.#stage.now();
    return this.alive;
  }

  /** Makes a call. Its record is filled in when it ends, which it never does if the process crashes first. */
  call<Answer>(work: (product: Product) => Promise<Answer>): { call: Call<Answer>; ended: Promise<Call<Answer>> } {
    const { product } = this;
    const call = this.#newCall<Answer>();
    return { call, ended: this.#record(() => work(product), call) };
  }

  crash(): void {
    if (this.gone) return;
    this.#beginSilence();
    this.#stopWorking();
    this.#vanish();
  }

  /** Closes it, as SIGTERM does. */
  async exit(): Promise<void> {
    this.#stopping = true;
    this.#stopWorking();
    if (this.#product) await this.call((product) => product.close()).ended;
    this.#vanish();
  }

  /** Ends as a program does that has run out of work. This is no crash, so it may cost nobody anything. */
  async endWithoutClose(): Promise<boolean> {
    if (!this.alive) return false;
    this.#stopping = true;
    this.#stopWorking();
    await this.call((product) => product.prepareToEnd()).ended;
    this.#vanish();
    return true;
  }

  /** Returns a function that wakes it. */
  freeze(): () => void {
    const silence = this.#beginSilence();
    this.#freezes++;
    this.clock.freeze();
    return () => {
      silence.toMs = this.#stage.now();
      if (--this.#freezes === 0) this.clock.wake();
    };
  }

  /** Fails its calls to the store, until the function returned is called. */
  cutOffFromStore(): () => void {
    const silence = this.#beginSilence();
    this.#cuts++;
    return () => {
      silence.toMs = this.#stage.now();
      this.#cuts--;
    };
  }

  #beginSilence(): Silence {
    const silence = { process: this.id, fromMs: this.#stage.now(), toMs: Number.POSITIVE_INFINITY };
    this.#stage.evidence.silences.push(silence);
    return silence;
  }

  #stopWorking(): void {
    this.life.working.toMs = Math.min(this.life.working.toMs, this.#stage.now());
  }

  /** Nothing of it runs again. */
  #vanish(): void {
    const nowMs = this.#stage.now();
    this.#freezes = Number.POSITIVE_INFINITY;
    this.clock.freeze();
    this.life.toMs = Math.min(this.life.toMs, nowMs);
    this.#onVanish();
    const elsewhere = this.#product?.callsElsewhere();
    if (elsewhere) void elsewhere.then(() => this.#abandonCalls());
    else this.#abandonCalls();
  }

  #abandonCalls(): void {
    for (const call of this.#calls) {
      call.toMs = this.#stage.now();
      this.#stage.openCalls.delete(call);
    }
  }

  #newCall<Answer>(): Call<Answer> {
    return { process: this.id, fromMs: this.#stage.now(), toMs: Number.POSITIVE_INFINITY };
  }

  async #record<Answer>(work: () => Promise<Answer>, call = this.#newCall<Answer>()): Promise<Call<Answer>> {
    const stage = this.#stage;
    this.#calls.add(call);
    stage.openCalls.add(call);
    try {
      call.answer = await work();
    } catch (error) {
      call.error = errorCodeOf(error);
      if (call.error) stage.note(`process ${this.id} answers ${call.error}: ${(error as Error).message}`);
      else stage.fail('Every error has a code', `process ${this.id} threw ${(error as Error).stack}`);
    }
    call.toMs = stage.now();
    this.#calls.delete(call);
    stage.openCalls.delete(call);
    return call;
  }
}
