/**
 * The attempts in one handler process, and how they end.
 *
 * To stop an attempt, its signal is aborted, and after the grace the process's group is killed.
 * Other attempts that die with it are interrupted, which costs their jobs nothing. A process with
 * one slot is killed even if the handler returns in time, so that nothing of the attempt is left.
 */
import * as os from "node:os";
import { Alarm, type Deadline, now } from "../clock.js";
import type { DroverError } from "../errors.js";
import type { FromHandler, FromWatchdog, StreamName } from "../messages.js";
import type { Keys } from "../values.js";
import { type Attempt, type Ending, INTERRUPTED, STALLED } from "./attempt.js";
import { type Exit, HandlerProcess, type ProcessEvents } from "./process.js";

const START_TIMEOUT_MS = 60_000;
const EXIT_TIMEOUT_MS = 5000;
const MAX_TRACE_DELAY_MS = 500;
const WAITS = new Set(["gate", "sleep", "await", "join"]);

interface Running {
  attempt: Attempt;
  /** Infinity if it has no timeout, or that has passed. */
  timesOutAt: number;
  graceAlarm?: Alarm;
  traceTimer?: NodeJS.Timeout;
  /** Calls that have suspended it or still may. The stop that follows one is routine. */
  waits: number;
}

export interface HostEvents {
  onRoom(): void;
  onEnd(host: Host, cause: string): void;
}

/** Output that was written before a message has been read once the loop has polled again. */
function afterNextPoll(work: () => void): void {
  setImmediate(() => setImmediate(work));
}

export class Host implements ProcessEvents {
  wasReady = false;
  private isEnding = false;
  private wasKilled = false;
  private crash?: string;
  private readonly running = new Map<number, Running>();
  private readonly process: HandlerProcess;
  private readonly alarm = new Alarm();
  /** One alarm serves all timeouts, since a timer for each costs more than an empty handler. */
  private readonly timeoutAlarm = new Alarm();
  private nextTimeout = Infinity;

  constructor(
    private readonly slots: number,
    private readonly events: HostEvents,
  ) {
    this.process = new HandlerProcess(slots, this);
    this.alarm.setAt(now() + START_TIMEOUT_MS, () => {
      this.crash = `it did not reach run() and finish its start hooks in ${START_TIMEOUT_MS} ms`;
      this.kill();
    });
  }

  /** How many more attempts it would take now. */
  get room(): number {
    const isServing = this.wasReady && !this.isEnding && this.process.isAlive;
    return isServing ? this.slots - this.running.size : 0;
  }

  renew(deadline: Deadline): void {
    this.process.tellWatchdog({ type: "deadline", deadline });
  }

  start(attempt: Attempt, deadline: Deadline): void {
    const { number, order } = attempt;
    const startedAt = attempt.start();
    const timesOutAt = order.timeout_ms ? startedAt + order.timeout_ms : Infinity;
    this.running.set(number, { attempt, timesOutAt, waits: 0 });
    this.process.send({ type: "run", run: number, order, deadline: Math.floor(deadline.at) });
    this.checkTimeoutsBy(timesOutAt);
  }

  private checkTimeoutsBy(time: number): void {
    if (time >= this.nextTimeout) return;
    this.nextTimeout = time;
    this.timeoutAlarm.setAt(time, () => this.checkTimeouts());
  }

  private checkTimeouts(): void {
    const time = now();
    this.nextTimeout = Infinity;
    for (const running of this.running.values()) {
      if (running.timesOutAt > time) this.checkTimeoutsBy(running.timesOutAt);
      else this.timeOut(running);
    }
  }

  private timeOut(running: Running): void {
    const seconds = running.attempt.order.timeout_ms / 1000;
    const error = `timed out after ${seconds}s; allow more with --timeout`;
    running.timesOutAt = Infinity;
    this.stop(running.attempt, { outcome: "timed_out", error }, false);
  }

  /** Does nothing if the attempt does not run here. */
  stop(attempt: Attempt, ending: Ending, atOnce: boolean): void {
    const running = this.running.get(attempt.number);
    if (!running) return;
    const isFirst = !attempt.ending;
    attempt.ending ??= ending;
    if (atOnce) this.kill();
    else if (isFirst) this.abort(running, ending);
  }

  private abort(running: Running, ending: Ending): void {
    const { number: run, order } = running.attempt;
    const outcome = ending.outcome === "timed_out" ? "timed_out" : "interrupted";
    const message = ending.error ?? "the job was told to stop";
    this.process.send({ type: "abort", run, outcome, message });
    running.graceAlarm = new Alarm();
    running.graceAlarm.setAt(now() + order.kill_grace_ms, () => this.kill());
    if (outcome === "timed_out") {
      const delay = Math.min(order.kill_grace_ms / 4, MAX_TRACE_DELAY_MS);
      running.traceTimer = setTimeout(
        () => this.process.tellWatchdog({ type: "trace", run }),
        delay,
      );
    }
    if (this.slots === 1 && (running.waits === 0 || outcome === "timed_out")) {
      this.isEnding = true;
      this.process.kill("SIGTERM");
    }
  }

  private kill(): void {
    this.isEnding = this.wasKilled = true;
    this.process.kill("SIGKILL");
  }

  /** Has it run its stop hooks and exit. */
  close(): void {
    if (!this.wasReady) this.kill();
    this.isEnding = true;
    this.process.send({ type: "exit" });
    this.alarm.setAt(now() + EXIT_TIMEOUT_MS, () => this.kill());
  }

  onOutput(stream: StreamName, bytes: Buffer): void {
    const [running] = this.slots === 1 ? this.running.values() : [];
    if (running) running.attempt.print(stream, bytes);
    else process[stream].write(bytes);
  }

  onMessage(message: FromHandler | FromWatchdog): void {
    const running = "run" in message ? this.running.get(message.run) : undefined;
    switch (message.type) {
      case "ready":
        afterNextPoll(() => this.becomeReady());
        break;
      case "crash":
        this.crash = message.error;
        break;
      case "stalled":
        for (const { attempt } of this.running.values()) attempt.ending ??= STALLED;
        break;
      case "aborted":
        clearTimeout(running?.traceTimer);
        break;
      case "stack":
        running?.attempt.print("stderr", Buffer.from(message.text));
        break;
      case "output":
        running?.attempt.print(message.stream, Buffer.from(message.base64, "base64"));
        break;
      case "call":
        void this.relay(running, message);
        break;
      case "done":
        if (running) this.onDone(running, message.report);
    }
  }

  private becomeReady(): void {
    if (this.isEnding || !this.process.isAlive) return;
    this.alarm.clear();
    this.wasReady = true;
    this.events.onRoom();
  }

  private async relay(
    running: Running | undefined,
    { call, method, keys }: Extract<FromHandler, { type: "call" }>,
  ): Promise<void> {
    if (!running) {
      const error = { code: "wrong_state", message: "the handler has already returned" };
      return this.process.send({ type: "reply", call, error });
    }
    const waits = Number(WAITS.has(method));
    running.waits += waits;
    try {
      const result = (await running.attempt.call(method, keys)) as Keys | null;
      if (result?.done) running.waits -= waits;
      this.process.send({ type: "reply", call, result: result ?? {} });
    } catch (thrown) {
      const { code, message } = thrown as DroverError;
      running.waits -= waits;
      this.process.send({ type: "reply", call, error: { code, message } });
    }
  }

  private onDone(running: Running, report: Keys): void {
    if (this.slots > 1) this.release(running, report);
    else if (this.isEnding) this.kill();
    else afterNextPoll(() => (this.isEnding ? this.kill() : this.release(running, report)));
  }

  private release({ attempt, graceAlarm, traceTimer }: Running, report: Keys): void {
    if (!this.running.delete(attempt.number)) return;
    graceAlarm?.clear();
    clearTimeout(traceTimer);
    attempt.finish(report);
    this.events.onRoom();
  }

  onEnd({ code, signal }: Exit): void {
    const how = signal ? `was killed by ${signal}` : `exited with ${code}`;
    const error = this.crash ?? `the handler's process ${how}`;
    // Of several attempts, none can be blamed, but one that always kills must not run for ever.
    const death = {
      outcome: this.running.size > 1 ? "stalled" : "failed",
      error,
      exit_code: code,
      signal: signal && os.constants.signals[signal],
    };
    this.alarm.clear();
    this.timeoutAlarm.clear();
    for (const running of this.running.values()) {
      this.release(running, this.wasKilled ? INTERRUPTED : death);
    }
    this.events.onEnd(this, error);
  }
}
