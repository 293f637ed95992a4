/** What a handler is given: one attempt of a job, and the ways to make it a workflow. */
import { AsyncLocalStorage } from "node:async_hooks";
import { Suspended } from "./errors.js";
import {
  type Duration,
  type JobOptions,
  jobKeys,
  milliseconds,
  optionKeys,
  withDefaults,
} from "./options.js";
import type { Task } from "./task.js";
import { type Keys, plain } from "./values.js";

/** The keys of job.run. */
export interface Order {
  id: number;
  attempt: number;
  name: string;
  queue: string;
  task: string;
  params?: unknown;
  timeout_ms: number;
  kill_grace_ms: number;
}

/** What a job needs from whoever runs it: a handler process, or a test. */
export interface Runner {
  readonly signal: AbortSignal;
  readonly directory?: string;
  /** Calls a method for this attempt. */
  call(method: string, keys: Keys): Promise<Keys>;
  /** Keeps the attempt from ending before this has, should the handler not wait for it. */
  include(work: Promise<unknown>): void;
  /** Settles how the attempt ends, whatever its handler does from now on. */
  suspend(report: Keys, reason: Suspended): void;
}

export interface Progress {
  done?: number;
  total?: number;
  message?: string;
}

export interface GateAnswer {
  /** False if nobody answered in time. A job that is rejected does not run again. */
  approved: boolean;
  message?: string;
}

export interface Child<Result = unknown> {
  id: number;
  name: string;
  state: "completed" | "dead" | "cancelled";
  error?: string | null;
  result?: Result;
}

const currentStep = new AsyncLocalStorage<string>();

export class Job<Params = unknown> {
  readonly id: number;
  /** From 1. It also counts the attempts that ended in order to wait. */
  readonly attempt: number;
  readonly name: string;
  readonly queue: string;
  readonly params: Params;
  readonly #runner: Runner;
  #submits = 0;

  constructor(order: Order, runner: Runner) {
    this.id = order.id;
    this.attempt = order.attempt;
    this.name = order.name;
    this.queue = order.queue;
    this.params = order.params as Params;
    this.#runner = runner;
  }

  /** Aborted when the attempt is to end: it timed out, was cancelled, or has to wait. */
  get signal(): AbortSignal {
    return this.#runner.signal;
  }

  /** The environment for a program that the handler starts, so that droverctl works in it. */
  get env(): NodeJS.ProcessEnv {
    return {
      ...process.env,
      DROVER_DIR: this.#runner.directory,
      DROVER_JOB_ID: String(this.id),
      DROVER_ATTEMPT: String(this.attempt),
    };
  }

  /** Runs `work` unless an earlier attempt finished it. Either way, gives its value as JSON has it. */
  step<Value>(name: string, work: () => Value | Promise<Value>): Promise<Value> {
    const step = this.#step(name, work) as Promise<Value>;
    this.#runner.include(step);
    return step;
  }

  async #step(name: string, work: () => unknown): Promise<unknown> {
    const earlier = await this.#call("step", { name });
    if (earlier.done) return earlier.stdout ? JSON.parse(String(earlier.stdout)) : undefined;
    const value = plain(await currentStep.run(name, work), `the value of step ${name}`);
    // Work that caught a Suspended is not finished. After any other stop, what is finished counts.
    if (this.signal.reason instanceof Suspended) throw this.signal.reason;
    await this.#runner.call("step.done", { name, stdout: JSON.stringify(value) ?? "" });
    return value;
  }

  async progress({ done, total, message }: Progress): Promise<void> {
    await this.#call("progress", { done, total, message });
  }

  /** Waits for `droverctl approve`. */
  async gate(
    name: string,
    options: { message?: string; timeout?: Duration } = {},
  ): Promise<GateAnswer> {
    const { message, timeout } = options;
    const answer = await this.#wait("gate", { name, message, ...optionKeys({ timeout }) });
    return { approved: answer.approved === true, message: (answer.message as string) ?? undefined };
  }

  async sleep(name: string, duration: Duration): Promise<void> {
    await this.#wait("sleep", { name, duration_ms: milliseconds(duration) });
  }

  /** Waits for `droverctl send`, and gives its value; or null, after the timeout. */
  async waitFor(name: string, { timeout }: { timeout?: Duration } = {}): Promise<string | null> {
    const event = await this.#wait("await", { name, ...optionKeys({ timeout }) });
    return event.timed_out ? null : String(event.value ?? "");
  }

  /** Adds a child to the named set, unless an earlier attempt did, and gives its id. */
  async child<ChildParams>(
    set: string,
    task: Task<ChildParams, unknown> | string,
    params?: ChildParams,
    options: JobOptions = {},
  ): Promise<number> {
    const { name, defaults } = typeof task === "string" ? { name: task, defaults: {} } : task;
    const answer = await this.#call("submit", {
      ...jobKeys(name, params, withDefaults(defaults, options)),
      child: set,
      step: currentStep.getStore(),
      request: ++this.#submits,
    });
    return answer.id as number;
  }

  /** Waits until the set's children have finished, and gives them in the order submitted. */
  async join<Result = unknown>(set: string): Promise<Child<Result>[]> {
    const pages: Child<Result>[][] = [];
    let cursor: unknown;
    do {
      const page = await this.#wait("join", { name: set, cursor });
      pages.push(page.children as Child<Result>[]);
      cursor = page.next ?? undefined;
    } while (cursor !== undefined);
    return pages.flat();
  }

  /** Ends this attempt at no cost, and has the job run again after the duration. */
  snooze(duration: Duration): never {
    const report = { outcome: "suspended", retry_after_ms: milliseconds(duration) };
    return this.#suspend(report, "the job is snoozed");
  }

  async #call(method: string, keys: Keys): Promise<Keys> {
    this.signal.throwIfAborted();
    const answer = this.#runner.call(method, keys);
    this.#runner.include(answer);
    return answer;
  }

  async #wait(method: string, keys: Keys): Promise<Keys> {
    const answer = await this.#call(method, keys);
    if (answer.done) return answer;
    return this.#suspend({ outcome: "interrupted" }, `the job waits at ${method} ${keys.name}`);
  }

  #suspend(report: Keys, message: string): never {
    const reason = new Suspended(message);
    this.#runner.suspend(report, reason);
    throw reason;
  }
}
