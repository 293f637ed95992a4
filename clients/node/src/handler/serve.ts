/** The main thread of a handler process: it runs the jobs that its worker sends. */
import { AsyncLocalStorage } from "node:async_hooks";
import { Socket } from "node:net";
import * as path from "node:path";
import { inspect } from "node:util";
import { Worker as Thread } from "node:worker_threads";
import { DroverError, Stopped } from "../errors.js";
import type { Order } from "../job.js";
import {
  type FromHandler,
  LineWriter,
  MAIN_FD,
  readLines,
  type StreamName,
  type ToHandler,
} from "../messages.js";
import { errorLine, Run } from "../run.js";
import type { Handler } from "../task.js";
import type { Keys } from "../values.js";
import { divertOutput, writeAll } from "./stdio.js";

export type Hook = () => unknown;

export interface App {
  handlers: Map<string, Handler<never>>;
  startHooks: Hook[];
  stopHooks: Hook[];
}

type Reply = Extract<ToHandler, { type: "reply" }>;

const toWorker = new LineWriter((text) => writeAll(MAIN_FD, Buffer.from(text)));
const calls = new Map<number, (reply: Reply) => void>();
let lastCall = 0;

function send(message: FromHandler): void {
  toWorker.add(JSON.stringify(message));
}

function sendNow(message: FromHandler): void {
  send(message);
  toWorker.flush();
}

class HandlerRun extends Run {
  isOver = false;

  constructor(
    readonly number: number,
    order: Order,
    directory: string | undefined,
  ) {
    super(order, directory);
  }

  async call(method: string, keys: Keys): Promise<Keys> {
    const call = ++lastCall;
    sendNow({ type: "call", run: this.number, call, method, keys });
    const { result, error } = await new Promise<Reply>((resolve) => calls.set(call, resolve));
    if (error) throw new DroverError(error.code, error.message);
    const { warning } = result as Keys;
    if (warning) process.stderr.write(`drover: ${warning}\n`);
    return result as Keys;
  }

  protected onError(error: unknown): void {
    process.stderr.write(`${inspect(error)}\n`);
  }
}

class Server {
  private readonly runs = new Map<number, HandlerRun>();
  /** With one slot, all output is that job's, and no handler pays for telling whose it is. */
  private readonly current?: AsyncLocalStorage<HandlerRun>;
  /** Shared with the watchdog. */
  private readonly jobDeadline = new Float64Array(new SharedArrayBuffer(8)).fill(Infinity);

  constructor(
    private readonly app: App,
    slots: number,
    private readonly directory: string | undefined,
  ) {
    if (slots > 1) this.current = new AsyncLocalStorage();
  }

  async start(): Promise<void> {
    // The application's loaders and flags are of no use to the watchdog.
    const options = { workerData: this.jobDeadline, execArgv: [], env: {} };
    new Thread(path.join(__dirname, "watchdog.js"), options);
    // The worker sends TERM to the whole group, for the programs that a handler has started.
    process.on("SIGTERM", () => {});
    process.on("uncaughtExceptionMonitor", (error) => {
      sendNow({ type: "crash", error: errorLine(error) });
    });
    divertOutput((stream, bytes) => this.takeOutput(stream, bytes));
    for (const hook of this.app.startHooks) await hook();
    readLines<ToHandler>(new Socket({ fd: MAIN_FD }), (message) => this.receive(message));
    send({ type: "ready" });
  }

  private takeOutput(stream: StreamName, bytes: Buffer): boolean {
    const run = this.current?.getStore();
    if (!run || run.isOver) return false;
    sendNow({ type: "output", run: run.number, stream, base64: bytes.toString("base64") });
    return true;
  }

  private receive(message: ToHandler): void {
    switch (message.type) {
      case "run":
        this.jobDeadline[0] = message.deadline;
        void this.perform(new HandlerRun(message.run, message.order, this.directory));
        break;
      case "abort":
        sendNow({ type: "aborted", run: message.run });
        this.abort(message.run, new Stopped(message.outcome, message.message));
        break;
      case "reply":
        calls.get(message.call)?.(message);
        calls.delete(message.call);
        break;
      case "exit":
        void this.exit();
    }
  }

  private within<Value>(run: HandlerRun, work: () => Value): Value {
    return this.current ? this.current.run(run, work) : work();
  }

  private abort(number: number, reason: Stopped): void {
    const run = this.runs.get(number);
    if (run) this.within(run, () => run.abort(reason));
  }

  private async perform(run: HandlerRun): Promise<void> {
    const handler = this.app.handlers.get(run.order.task) ?? missingHandler;
    this.runs.set(run.number, run);
    const report = await this.within(run, () => run.run(handler));
    run.isOver = true;
    this.runs.delete(run.number);
    if (this.runs.size === 0) this.jobDeadline[0] = Infinity;
    send({ type: "done", run: run.number, report });
  }

  private async exit(): Promise<void> {
    for (const hook of this.app.stopHooks) await hook();
    process.exit(0);
  }
}

function missingHandler(): never {
  throw new Error("the program on disk no longer has this task; restart its worker");
}

export async function serve(app: App, slots: number, directory?: string): Promise<never> {
  try {
    await new Server(app, slots, directory).start();
  } catch (error) {
    console.error(error);
    sendNow({ type: "crash", error: errorLine(error) });
    process.exit(1);
  }
  return new Promise(() => {});
}
