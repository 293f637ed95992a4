/** The worker's side of drover-protocol(7): it takes jobs, holds their results, and drains. */
import type { Deadline } from "../clock.js";
import type { Address } from "../connection.js";
import type { DroverError } from "../errors.js";
import type { Order } from "../job.js";
import type { Keys } from "../values.js";
import { Attempt, type Ending, INTERRUPTED, STALLED } from "./attempt.js";
import { Lease, type LeaseEvents } from "./lease.js";
import { Link, type LinkEvents } from "./link.js";
import { log } from "./log.js";
import { Pool } from "./pool.js";

export interface Settings {
  address: Address;
  slots: number;
  jobsPerProcess: number;
  queues: string[];
  tasks: string[];
}

export class Session implements LinkEvents, LeaseEvents {
  private readonly link: Link;
  private readonly lease: Lease;
  private readonly pool: Pool;
  /** Attempts that have no result yet. */
  private readonly running = new Set<Attempt>();
  /** Results that are not acknowledged yet, and the output that each must wait for. */
  private readonly results = new Map<Keys, Promise<unknown> | undefined>();
  private isDraining = false;
  /** No more jobs will come on this connection. */
  private isDrained = false;
  private refusal?: DroverError;
  private finish = () => {};

  constructor(private readonly settings: Settings) {
    this.link = new Link(settings.address, this);
    this.lease = new Lease(this.link, this);
    this.pool = new Pool(settings.slots, settings.jobsPerProcess, () => {
      if (this.lease.hasExpired) this.onExpired();
    });
  }

  /** Resolves when it has drained, and rejects if it cannot work. No handler is left either way. */
  async run(): Promise<void> {
    await new Promise<void>((resolve, reject) => {
      this.finish = resolve;
      this.pool.open().then(() => this.link.connect(), reject);
    });
    await this.pool.close();
    if (this.refusal) throw this.refusal;
  }

  /** The first signal drains, and the second interrupts the jobs. */
  onSignal(): void {
    if (this.isDraining) this.stopAll(INTERRUPTED, false);
    else if (this.running.size > 0) log("finishing the jobs that run; signal again to stop them");
    this.isDraining = true;
    this.askToDrain();
    this.finishIfDone();
  }

  onConnect(answer: (error?: DroverError) => void): void {
    const { slots, queues, tasks } = this.settings;
    const held = [...[...this.running].map((attempt) => attempt.key), ...this.results.keys()];
    const running = held.map(({ id, attempt }) => ({ id, attempt }));
    const offer = { version: 1, revision: 2, slots, queues, tasks, kinds: [] };
    this.lease.ask("worker.hello", { ...offer, running, draining: this.isDraining }, (error) => {
      if (error?.code === "wrong_state") this.abandon();
      answer(error);
    });
  }

  onAccepted(): void {
    for (const [result, outputSent] of this.results) this.reportAfter(outputSent, result);
    this.askToDrain();
  }

  onLost(): void {
    this.isDrained = false;
    this.lease.pause();
    this.finishIfDone();
  }

  onRefused(error: DroverError): void {
    this.refusal = error;
    this.abandon();
    this.finish();
  }

  onNotification(method: string, keys: Keys): void {
    switch (method) {
      case "job.run":
        this.start(keys as unknown as Order);
        break;
      case "job.stop":
        for (const attempt of this.running) {
          if (attempt.key.id !== keys.id || attempt.key.attempt !== keys.attempt) continue;
          this.pool.stop(attempt, INTERRUPTED, keys.now === true);
        }
        break;
      case "worker.ping":
        this.lease.beat();
        break;
      case "worker.drain":
        this.isDraining = this.isDrained = true;
        this.finishIfDone();
    }
  }

  hasJobs(): boolean {
    return this.running.size > 0;
  }

  onRenewed(deadline: Deadline): void {
    this.pool.renew(deadline);
  }

  onExpired(): void {
    this.stopAll(STALLED, true);
    this.finishIfDone();
  }

  private start(order: Order): void {
    const attempt = new Attempt(order, this.call, this.onResult);
    this.running.add(attempt);
    if (this.lease.hasExpired) {
      this.lease.beat();
      attempt.finish(INTERRUPTED);
      return;
    }
    this.lease.hurry();
    this.pool.run(attempt);
  }

  private stopAll(ending: Ending, atOnce: boolean): void {
    for (const attempt of this.running) this.pool.stop(attempt, ending, atOnce);
  }

  /** The supervisor has given up on what we hold, so none of it is reported. */
  private abandon(): void {
    this.stopAll(INTERRUPTED, true);
    this.results.clear();
  }

  private readonly call = (method: string, keys: Keys) => this.link.call(method, keys);

  private readonly onResult = (attempt: Attempt, result: Keys): void => {
    this.running.delete(attempt);
    this.results.set(result, attempt.outputSent);
    this.reportAfter(attempt.outputSent, result);
    this.finishIfDone();
  };

  private reportAfter(outputSent: Promise<unknown> | undefined, result: Keys): void {
    if (outputSent) void outputSent.then(() => this.report(result));
    else this.report(result);
  }

  private report(result: Keys): void {
    if (!this.link.isAccepted || !this.results.has(result)) return;
    this.link.request("job.done", result, () => {
      this.results.delete(result);
      this.finishIfDone();
    });
  }

  private askToDrain(): void {
    if (!this.isDraining || this.isDrained || !this.link.isAccepted) return;
    this.link.request("worker.draining", {}, () => {
      this.isDrained = true;
      this.finishIfDone();
    });
  }

  private finishIfDone(): void {
    if (!this.isDraining || this.running.size > 0) return;
    const isDone = this.link.isAccepted
      ? this.isDrained && this.results.size === 0
      : this.results.size === 0 || this.lease.hasExpired;
    if (isDone) this.finish();
  }
}
