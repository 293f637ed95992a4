/**
 * A thread of each handler process, which goes on when a handler blocks the event loop. It kills
 * the process's group when the worker is gone, or the deadline passes while a job runs.
 */
import { writeSync } from "node:fs";
import type { Debugger } from "node:inspector";
import { Socket } from "node:net";
import { workerData } from "node:worker_threads";
import { Alarm, type Deadline, now, timeLeft } from "../clock.js";
import { type FromWatchdog, readLines, type ToWatchdog, WATCHDOG_FD } from "../messages.js";

const IDLE_CHECK_MS = 100;
const MAX_FRAMES = 20;

/** The deadline that came with the latest job, or Infinity while there is none. */
const jobDeadline: Float64Array = workerData;
const alarm = new Alarm();

function send(message: FromWatchdog): void {
  writeSync(WATCHDOG_FD, `${JSON.stringify(message)}\n`);
}

function killGroup(): void {
  process.kill(-process.pid, "SIGKILL");
}

function enforce(deadline: Deadline): void {
  // A job may have come with a later deadline than this thread has read yet.
  const at = Math.max(deadline.at, jobDeadline[0] ?? 0);
  if (timeLeft({ ...deadline, at }) > 0) {
    alarm.setAt(now() + IDLE_CHECK_MS, () => enforce(deadline));
    return;
  }
  try {
    send({ type: "stalled" });
  } finally {
    killGroup();
  }
}

/** Finds where the main thread is, as a debugger would. */
async function trace(run: number): Promise<void> {
  const session = new (await import("node:inspector")).Session();
  const files = new Map<string, string>();
  const describe = ({ functionName, location }: Debugger.CallFrame) => {
    const place = `${files.get(location.scriptId)}:${location.lineNumber + 1}`;
    return `    at ${functionName || "<anonymous>"} (${place})\n`;
  };
  session.connectToMainThread();
  session.on("Debugger.scriptParsed", ({ params }) => files.set(params.scriptId, params.url));
  session.on("Debugger.paused", ({ params }) => {
    const frames = params.callFrames.slice(0, MAX_FRAMES).map(describe).join("");
    send({ type: "stack", run, text: `The event loop is blocked:\n${frames}` });
    session.post("Debugger.resume", () => session.disconnect());
  });
  session.post("Debugger.enable", () => session.post("Debugger.pause"));
}

const socket = new Socket({ fd: WATCHDOG_FD });
socket.on("error", killGroup).on("close", killGroup);
readLines<ToWatchdog>(socket, (message) => {
  if (message.type === "trace") {
    trace(message.run).catch(() => {}); // the job is about to be killed, with or without it
    return;
  }
  alarm.set(
    () => timeLeft(message.deadline),
    () => enforce(message.deadline),
  );
});
