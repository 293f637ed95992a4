/** An application's tasks, and the program that serves them. */
import { Client } from "./client.js";
import { addressOf, type ConnectOptions } from "./connection.js";
import { DroverError, messageOf } from "./errors.js";
import type { App, Hook } from "./handler/serve.js";
import { HANDLER_VARIABLE } from "./messages.js";
import type { JobOptions } from "./options.js";
import { type Handler, Task } from "./task.js";
import { log } from "./worker/log.js";

export interface WorkerOptions extends ConnectOptions {
  /** How many jobs it runs at once. Default: DROVER_WORKER_CONCURRENCY, or 1. */
  slots?: number;
  /** How many of those share a process. Default: 1. */
  jobsPerProcess?: number;
  /** Default: those in DROVER_QUEUE, or all. */
  queues?: string[];
}

// It is removed, so that a program which a handler starts does not take itself for one.
const handlerSlots = Number(process.env[HANDLER_VARIABLE]);
delete process.env[HANDLER_VARIABLE];

function count(value: number | string, what: string): number {
  if (Number.isInteger(Number(value)) && Number(value) > 0) return Number(value);
  throw new DroverError("invalid", `${what} must be a whole number from 1 up, not "${value}"`);
}

/** To make one and define tasks starts nothing, so a program that only submits can import it. */
export class Worker {
  /** The client through which its tasks submit. */
  readonly client: Client;
  private readonly app: App = { handlers: new Map(), startHooks: [], stopHooks: [] };

  constructor(private readonly options: WorkerOptions = {}) {
    this.client = new Client(options);
  }

  task<Params = void, Result = unknown>(
    name: string,
    ...rest: [Handler<Params, Result>] | [JobOptions, Handler<Params, Result>]
  ): Task<Params, Result> {
    const [defaults, handler] = rest.length === 1 ? [{}, rest[0]] : rest;
    if (typeof handler !== "function") {
      throw new TypeError(`the last argument for task ${name} must be its handler`);
    }
    if (this.app.handlers.has(name)) throw new Error(`task ${name} already has a handler`);
    this.app.handlers.set(name, handler);
    return new Task(name, defaults, handler, this.client);
  }

  /** Runs in each handler process before its first job. */
  onStart(hook: Hook): void {
    this.app.startHooks.push(hook);
  }

  /** Runs in each handler process when the worker has drained, for up to 5 seconds. */
  onStop(hook: Hook): void {
    this.app.stopHooks.push(hook);
  }

  /**
   * Serves until the supervisor, TERM or INT says to finish, and then exits. Handlers run in
   * processes that run this program's command line again, up to this call.
   */
  async run(): Promise<never> {
    try {
      await (handlerSlots ? this.serveHandlers() : this.work());
    } catch (error) {
      log(messageOf(error));
      process.exit(1);
    }
    process.exit(0);
  }

  private async serveHandlers(): Promise<never> {
    const { serve } = await import("./handler/serve.js");
    const address = addressOf(this.options);
    return serve(this.app, handlerSlots, "directory" in address ? address.directory : undefined);
  }

  private async work(): Promise<void> {
    const { DROVER_WORKER_CONCURRENCY, DROVER_QUEUE = "" } = process.env;
    const { slots, jobsPerProcess = 1, queues } = this.options;
    const tasks = [...this.app.handlers.keys()];
    if (tasks.length === 0) throw new Error("this worker has no tasks; call task() before run()");
    const { Session } = await import("./worker/session.js");
    const session = new Session({
      address: addressOf(this.options),
      slots:
        slots === undefined
          ? count(DROVER_WORKER_CONCURRENCY || 1, "DROVER_WORKER_CONCURRENCY")
          : count(slots, "slots"),
      jobsPerProcess: count(jobsPerProcess, "jobsPerProcess"),
      queues: queues ?? DROVER_QUEUE.split(",").filter(Boolean),
      tasks,
    });
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => session.onSignal());
    await session.run();
  }
}
