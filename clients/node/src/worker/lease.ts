/** Heartbeats, and the deadline that their replies move; see "The deadline" in drover-protocol(7). */
import { Alarm, type Deadline, now, suspendedMs, timeLeft } from "../clock.js";
import type { DroverError } from "../errors.js";
import type { Keys } from "../values.js";
import type { Link } from "./link.js";

const MIN_INTERVAL_MS = 50;
/** A network that drops every packet ends no connection, so a silence this long does. */
const REMOTE_SILENCE_MS = 10_000;

interface Terms {
  heartbeat_ms?: number;
  lease_ms?: number;
  lease_pauses?: boolean;
}

export interface LeaseEvents {
  hasJobs(): boolean;
  onRenewed(deadline: Deadline): void;
  onExpired(): void;
}

export class Lease {
  private deadline: Deadline = { at: 0 };
  private interval = 1000;
  private lastSent = 0;
  /** Infinity while a reply is awaited, or there is no connection. */
  private nextBeat = Infinity;
  private readonly beatAlarm = new Alarm();
  private readonly deadlineAlarm = new Alarm();

  constructor(
    private readonly link: Link,
    private readonly events: LeaseEvents,
  ) {}

  /** Cheap enough for every job: it leaves a suspend of the machine to the alarm. */
  get hasExpired(): boolean {
    return now() >= this.deadline.at;
  }

  /** Sends a hello or a heartbeat. */
  ask(method: string, keys: Keys, then?: (error?: DroverError) => void): void {
    const sent = now();
    const suspended = suspendedMs();
    this.lastSent = sent;
    this.pause();
    if (this.link.isRemote) {
      this.beatAlarm.setAt(sent + REMOTE_SILENCE_MS, () => this.link.drop("it went silent"));
    }
    this.link.request(method, keys, (error, terms) => {
      this.renew(sent, suspended, (terms ?? {}) as Terms);
      then?.(error);
    });
  }

  beat(): void {
    if (this.link.isAccepted) this.ask("worker.heartbeat", {});
  }

  pause(): void {
    this.nextBeat = Infinity;
    this.beatAlarm.clear();
  }

  /** While jobs run, heartbeats come sooner as the deadline nears. */
  hurry(): void {
    const soon = this.lastSent + Math.max((this.deadline.at - this.lastSent) / 4, MIN_INTERVAL_MS);
    if (this.nextBeat !== Infinity && soon < this.nextBeat) this.beatAt(soon);
  }

  private beatAt(time: number): void {
    this.nextBeat = time;
    this.beatAlarm.setAt(time, () => this.beat());
  }

  private renew(sent: number, suspended: number, terms: Terms): void {
    if (timeLeft(this.deadline) <= 0) this.expire(); // a late reply saves no attempt
    const at = sent + (terms.lease_ms ?? 0);
    if (at > this.deadline.at) {
      this.deadline = { at, suspended: terms.lease_pauses ? undefined : suspended };
      this.deadlineAlarm.set(
        () => timeLeft(this.deadline),
        () => this.expire(),
      );
      this.events.onRenewed(this.deadline);
    }
    this.interval = terms.heartbeat_ms || this.interval;
    this.beatAt(sent + this.interval);
    if (this.events.hasJobs()) this.hurry();
  }

  private expire(): void {
    this.deadline = { at: 0 };
    this.events.onExpired();
  }
}
