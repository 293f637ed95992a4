/** A handler process, as its worker sees it: this program, run again in a group of its own. */
import { type ChildProcess, spawn } from "node:child_process";
import type { Duplex } from "node:stream";
import {
  type FromHandler,
  type FromWatchdog,
  HANDLER_VARIABLE,
  LineWriter,
  MAIN_FD,
  readLines,
  type StreamName,
  type ToHandler,
  type ToWatchdog,
  WATCHDOG_FD,
} from "../messages.js";
import { bytesAsText } from "../wire.js";

/** A program that has left the group could keep the pipes open for ever. */
const CLOSE_TIMEOUT_MS = 250;

/** Taken at once, since a program may change them while it reads its arguments. */
const commandLine = [...process.execArgv, ...process.argv.slice(1)];
const cwd = process.cwd();

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface ProcessEvents {
  onMessage(message: FromHandler | FromWatchdog): void;
  onOutput(stream: StreamName, bytes: Buffer): void;
  /** Called once, when its group has been killed and its last words have been read. */
  onEnd(exit: Exit): void;
}

export class HandlerProcess {
  /** False from its exit on, when its pid may be another's. */
  isAlive = true;
  private hasEnded = false;
  private readonly child: ChildProcess;
  private readonly toMain = new LineWriter((text) => this.socket(MAIN_FD)?.write(text));

  constructor(
    slots: number,
    private readonly events: ProcessEvents,
  ) {
    this.child = spawn(process.execPath, commandLine, {
      cwd,
      env: { ...process.env, [HANDLER_VARIABLE]: String(slots) },
      stdio: ["ignore", "pipe", "pipe", "pipe", "pipe"],
      detached: true,
    });
    this.child.on("error", (error) => {
      events.onMessage({ type: "crash", error: error.message });
      this.end({ code: null, signal: null });
    });
    this.child.on("exit", (code, signal) => {
      this.kill("SIGKILL");
      this.isAlive = false;
      setTimeout(() => this.end({ code, signal }), CLOSE_TIMEOUT_MS);
    });
    this.child.on("close", (code, signal) => this.child.pid && this.end({ code, signal }));
    if (this.child.pid) this.listen();
  }

  private socket(fd: number): Duplex | undefined {
    return this.child.stdio?.[fd] as Duplex | undefined;
  }

  private listen(): void {
    for (const name of ["stdout", "stderr"] as const) {
      this.child[name]?.on("data", (bytes) => this.events.onOutput(name, bytes));
    }
    for (const fd of [MAIN_FD, WATCHDOG_FD]) {
      const socket = this.socket(fd) as Duplex;
      socket.on("error", () => {}); // its exit follows, and says more
      readLines<FromHandler | FromWatchdog>(socket, (message) => this.events.onMessage(message));
    }
  }

  private end(exit: Exit): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.isAlive = false;
    for (const stream of this.child.stdio ?? []) stream?.destroy();
    this.events.onEnd(exit);
  }

  send(message: ToHandler): void {
    this.toMain.add(JSON.stringify(message, message.type === "reply" ? bytesAsText : undefined));
  }

  tellWatchdog(message: ToWatchdog): void {
    this.socket(WATCHDOG_FD)?.write(`${JSON.stringify(message)}\n`);
  }

  kill(signal: NodeJS.Signals): void {
    if (!this.isAlive || !this.child.pid) return;
    try {
      process.kill(-this.child.pid, signal);
    } catch {
      // Nothing is left of the group that we may signal.
    }
  }
}
