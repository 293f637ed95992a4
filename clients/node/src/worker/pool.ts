/** The handler processes. One is started at first, and the others when jobs need them. */
import type { Deadline } from "../clock.js";
import { messageOf } from "../errors.js";
import { type Attempt, type Ending, INTERRUPTED } from "./attempt.js";
import { Host, type HostEvents } from "./host.js";
import { log } from "./log.js";

const RETRY_MS = 1000;

export class Pool implements HostEvents {
  private readonly hosts = new Set<Host>();
  /** Attempts for which no process has room yet, oldest first. */
  private readonly waiting = new Set<Attempt>();
  private readonly maxHosts: number;
  private deadline: Deadline = { at: 0 };
  private retryTimer?: NodeJS.Timeout;
  private onFirst?: (failure?: string) => void;
  private onEmpty?: () => void;

  constructor(
    slots: number,
    private readonly slotsEach: number,
    /** Stops every attempt if the lease has run out. */
    private readonly checkLease: () => void,
  ) {
    this.maxHosts = Math.ceil(slots / slotsEach);
  }

  /** Rejects if the first process cannot start, so that a broken program takes no job. */
  open(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.onFirst = (failure) => {
        this.onFirst = undefined;
        if (failure) reject(new Error(`a handler process could not start: ${failure}`));
        else resolve();
      };
      this.addHost();
    });
  }

  renew(deadline: Deadline): void {
    this.deadline = deadline;
    for (const host of this.hosts) host.renew(deadline);
  }

  run(attempt: Attempt): void {
    const host = this.waiting.size === 0 && this.roomiest();
    if (host) {
      host.start(attempt, this.deadline);
      return;
    }
    this.waiting.add(attempt);
    this.dispatch();
  }

  stop(attempt: Attempt, ending: Ending, atOnce: boolean): void {
    if (this.waiting.delete(attempt)) attempt.finish(INTERRUPTED);
    else for (const host of this.hosts) host.stop(attempt, ending, atOnce);
  }

  /** Resolves when every process is gone. */
  close(): Promise<void> {
    return new Promise((resolve) => {
      this.onEmpty = resolve;
      for (const host of this.hosts) host.close();
      if (this.hosts.size === 0) resolve();
    });
  }

  onRoom(): void {
    this.onFirst?.();
    if (this.waiting.size === 0) return;
    this.checkLease();
    this.dispatch();
  }

  onEnd(host: Host, cause: string): void {
    this.hosts.delete(host);
    if (this.onEmpty && this.hosts.size === 0) this.onEmpty();
    if (host.wasReady) this.dispatch();
    else if (!this.onEmpty) this.onFailedStart(cause);
  }

  private dispatch(): void {
    for (const attempt of this.waiting) {
      const host = this.roomiest();
      if (!host) break;
      this.waiting.delete(attempt);
      host.start(attempt, this.deadline);
    }
    if (this.waiting.size > 0) this.grow();
  }

  private roomiest(): Host | undefined {
    let best: Host | undefined;
    for (const host of this.hosts) if (host.room > (best?.room ?? 0)) best = host;
    return best;
  }

  private grow(): void {
    const starting = [...this.hosts].filter((host) => !host.wasReady).length;
    let wanted = Math.ceil(this.waiting.size / this.slotsEach) - starting;
    while (wanted-- > 0 && this.hosts.size < this.maxHosts && !this.retryTimer) this.addHost();
  }

  private addHost(): void {
    try {
      const host = new Host(this.slotsEach, this);
      this.hosts.add(host);
      host.renew(this.deadline);
    } catch (error) {
      this.onFailedStart(messageOf(error));
    }
  }

  /** Jobs that still wait after a pause are given back, for a worker that can start them. */
  private onFailedStart(cause: string): void {
    if (this.onFirst) {
      this.onFirst(cause);
      return;
    }
    log(`a handler process could not start: ${cause}`);
    this.retryTimer ??= setTimeout(() => {
      this.retryTimer = undefined;
      for (const attempt of this.waiting) this.stop(attempt, INTERRUPTED, true);
    }, RETRY_MS);
  }
}
