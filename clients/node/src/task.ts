import type { Client, SubmitOptions } from "./client.js";
import type { Job } from "./job.js";
import { type JobOptions, optionKeys, withDefaults } from "./options.js";

/** What it returns is the job's result. If it throws, the attempt has failed. */
export type Handler<Params = unknown, Result = unknown> = (
  job: Job<Params>,
) => Result | Promise<Result>;

/** A handler, with the options that its jobs get when they are submitted through it. */
export class Task<Params = unknown, Result = unknown> {
  constructor(
    readonly name: string,
    readonly defaults: JobOptions,
    readonly handler: Handler<Params, Result>,
    private readonly client: Client,
  ) {
    optionKeys(defaults); // a bad duration is an error now, and not at the first submit
  }

  /** Gives the job's id. */
  submit(params: Params, options: SubmitOptions = {}): Promise<number> {
    return this.client.submit(this.name, params, withDefaults(this.defaults, options));
  }
}
