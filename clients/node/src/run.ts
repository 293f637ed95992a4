/** One call of a handler, and the report that comes of it. */
import { setImmediate } from "node:timers/promises";
import { inspect } from "node:util";
import { type Stopped, type Suspended, Unrecoverable } from "./errors.js";
import { Job, type Order, type Runner } from "./job.js";
import type { Handler } from "./task.js";
import { type Keys, plain } from "./values.js";

const MAX_ERROR = 1000;

export function errorLine(error: unknown): string {
  const line = error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
  return line.slice(0, MAX_ERROR);
}

export abstract class Run implements Runner {
  private controller?: AbortController;
  private suspension?: Keys;
  private unfinished?: Set<Promise<unknown>>;

  constructor(
    readonly order: Order,
    readonly directory?: string,
  ) {}

  abstract call(method: string, keys: Keys): Promise<Keys>;

  /** Called with what the handler threw, unless that was in order to wait. */
  protected abstract onError(error: unknown): void;

  /** It is made when first wanted, because it costs more than an empty handler does. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  abort(reason: Stopped | Suspended): void {
    this.controller ??= new AbortController();
    this.controller.abort(reason);
  }

  include(work: Promise<unknown>): void {
    const forget = () => this.unfinished?.delete(work);
    this.unfinished ??= new Set();
    this.unfinished.add(work);
    work.then(forget, forget);
  }

  suspend(report: Keys, reason: Suspended): void {
    this.suspension ??= report;
    this.abort(reason);
  }

  /** Gives the keys of job.done that the handler decides. */
  async run<Params>(handler: Handler<Params>): Promise<Keys> {
    try {
      const result = await handler(new Job(this.order, this));
      return this.suspension ?? { outcome: "succeeded", result: plain(result, "the result") };
    } catch (error) {
      if (this.suspension) return this.suspension;
      this.onError(error);
      const outcome = error instanceof Unrecoverable ? "unrecoverable" : "failed";
      return { outcome, error: errorLine(error) };
    } finally {
      while (this.unfinished?.size) {
        await Promise.allSettled(this.unfinished);
        await setImmediate(); // so that an unhandled rejection fails this job, and not the next
      }
    }
  }
}
