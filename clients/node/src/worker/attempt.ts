/** An attempt in the worker, from job.run until its result is acknowledged. */
import { now } from "../clock.js";
import type { Order } from "../job.js";
import type { StreamName } from "../messages.js";
import type { Keys } from "../values.js";
import { Output } from "./output.js";

export type Call = (method: string, keys: Keys) => Promise<unknown>;

/** Why the worker ends an attempt, as the keys of job.done. */
export interface Ending extends Keys {
  outcome: "timed_out" | "interrupted" | "stalled";
  error?: string;
}

export const INTERRUPTED: Ending = { outcome: "interrupted" };
export const STALLED: Ending = { outcome: "stalled", error: "its worker's lease ran out" };

let lastNumber = 0;

export class Attempt {
  readonly number = ++lastNumber;
  readonly key: { id: number; attempt: number };
  /** It holds over what the handler reports. */
  ending?: Ending;
  /** Its result must wait for this, because output is taken only until then. */
  outputSent?: Promise<unknown>;
  private startedAt?: number;
  private outputs?: Partial<Record<StreamName, Output>>;

  constructor(
    readonly order: Order,
    private readonly callSupervisor: Call,
    private readonly onResult: (attempt: Attempt, result: Keys) => void,
  ) {
    this.key = { id: order.id, attempt: order.attempt };
  }

  /** Returns the time. */
  start(): number {
    this.startedAt = now();
    return this.startedAt;
  }

  call(method: string, keys: Keys): Promise<unknown> {
    return this.callSupervisor(method, { ...keys, ...this.key });
  }

  print(stream: StreamName, bytes: Buffer): void {
    this.outputs ??= {};
    this.outputs[stream] ??= new Output(stream, (method, keys) => this.call(method, keys));
    this.outputs[stream].add(bytes);
  }

  /** Called once, when nothing of it runs any more. */
  finish(report: Keys): void {
    const { id, attempt } = this.key;
    const result: Keys = { id, attempt, ...(this.ending ?? report) };
    if (this.startedAt === undefined) result.started = false;
    else result.duration_ms = Math.round(now() - this.startedAt);
    const outputs = this.outputs ? Object.values(this.outputs) : [];
    for (const output of outputs) Object.assign(result, output.summary);
    if (outputs.length > 0) this.outputSent = Promise.all(outputs.map((each) => each.finish()));
    this.onResult(this, result);
  }
}
