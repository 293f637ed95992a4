/**
 * What a worker and its handler processes tell each other, as lines of JSON. Each process has
 * one socket for its main thread, and one for its watchdog.
 */
import type { Readable } from "node:stream";
import type { Deadline } from "./clock.js";
import type { Order } from "./job.js";
import type { Keys } from "./values.js";

/** Set for a handler process, to the number of jobs that it may be given at once. */
export const HANDLER_VARIABLE = "DROVER_HANDLER_SLOTS";
export const MAIN_FD = 3;
export const WATCHDOG_FD = 4;

export type StreamName = "stdout" | "stderr";

/** `run` is the worker's number for an attempt. */
export type ToHandler =
  | { type: "run"; run: number; order: Order; deadline: number }
  | { type: "abort"; run: number; outcome: "timed_out" | "interrupted"; message: string }
  | { type: "reply"; call: number; result?: unknown; error?: { code: string; message: string } }
  | { type: "exit" };

export type FromHandler =
  | { type: "ready" }
  | { type: "crash"; error: string }
  | { type: "aborted"; run: number }
  | { type: "call"; run: number; call: number; method: string; keys: Keys }
  | { type: "output"; run: number; stream: StreamName; base64: string }
  | { type: "done"; run: number; report: Keys };

export type ToWatchdog = { type: "deadline"; deadline: Deadline } | { type: "trace"; run: number };

export type FromWatchdog = { type: "stalled" } | { type: "stack"; run: number; text: string };

export function readLines<Message>(from: Readable, onMessage: (message: Message) => void): void {
  let rest = "";
  from.setEncoding("utf8").on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) onMessage(JSON.parse(line));
  });
}

/** Gathers the lines of one turn of the event loop into one write. */
export class LineWriter {
  private unsent = "";

  constructor(private readonly write: (text: string) => void) {}

  add(line: string): void {
    if (!this.unsent) process.nextTick(() => this.flush());
    this.unsent += `${line}\n`;
  }

  flush(): void {
    const text = this.unsent;
    this.unsent = "";
    if (text) this.write(text);
  }
}
