/** Times that all the processes of a worker agree on, in milliseconds. */
import * as os from "node:os";

/** Timers do not count a suspend, and overflow after 24 days, so none is set for longer than this. */
const MAX_TIMER_MS = 1000;

export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

/** How long the machine has been suspended: Node has no CLOCK_BOOTTIME but for its uptime. */
export function suspendedMs(): number {
  return os.uptime() * 1e3 - now();
}

/** The end of a lease. */
export interface Deadline {
  at: number;
  /** What suspendedMs() was when the lease was asked for; absent if a suspend does not count. */
  suspended?: number;
}

export function timeLeft({ at, suspended }: Deadline): number {
  return at - now() - (suspended === undefined ? 0 : Math.max(suspendedMs() - suspended, 0));
}

/** A timer that asks, each time it wakes, how long there is still to wait. */
export class Alarm {
  private timer?: NodeJS.Timeout;

  set(left: () => number, ring: () => void): void {
    const check = () => (left() > 0 ? this.set(left, ring) : ring());
    this.clear();
    this.timer = setTimeout(check, Math.max(Math.min(left(), MAX_TIMER_MS), 0));
  }

  setAt(time: number, ring: () => void): void {
    this.set(() => time - now(), ring);
  }

  clear(): void {
    clearTimeout(this.timer);
  }
}
