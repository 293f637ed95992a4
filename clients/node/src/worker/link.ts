/** The worker's way to its supervisor: it connects, says hello, and does both again when it must. */
import { type Address, Connection, type OnReply } from "../connection.js";
import type { DroverError } from "../errors.js";
import type { Keys } from "../values.js";
import { log } from "./log.js";

const FATAL = new Set(["invalid", "forbidden", "unauthorized", "unknown_method", "too_large"]);
const PASSING = new Set(["store_unavailable", "outcome_unknown", "not_running", "rate_limited"]);
const RETRY_MS = 100;
const REMOTE_RETRY_MS = 250;
const RATE_LIMITED_RETRY_MS = 2000;
/** So that a handler's many calls never stand between a heartbeat and its reply for long. */
const MAX_CALLS = 64;

export interface LinkEvents {
  /** Sends the hello, and passes its answer to `answer`. */
  onConnect(answer: (error?: DroverError) => void): void;
  onAccepted(): void;
  onLost(): void;
  onRefused(error: DroverError): void;
  onNotification(method: string, keys: Keys): void;
}

interface Call {
  method: string;
  keys: Keys;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export class Link {
  isAccepted = false;
  private connection?: Connection;
  private complaint?: string;
  private readonly unsent = new Set<Call>();
  private calls = 0;

  constructor(
    private readonly address: Address,
    private readonly events: LinkEvents,
  ) {}

  get isRemote(): boolean {
    return "server" in this.address;
  }

  async connect(): Promise<void> {
    try {
      this.connection = await Connection.open(this.address);
    } catch (error) {
      return this.retry(error as DroverError);
    }
    const connection = this.connection;
    let refusal: DroverError | undefined;
    connection.onNotification = (method, keys) => this.events.onNotification(method, keys);
    connection.whenClosed((cause) => {
      this.connection = undefined;
      this.isAccepted = false;
      this.events.onLost();
      this.retry(refusal ?? { code: "not_running", message: `the connection ended: ${cause}` });
    });
    if (!connection.isOpen) return;
    this.events.onConnect((error) => {
      refusal = error;
      if (error) connection.close(error.message);
      else this.accept();
    });
  }

  private retry(error: Pick<DroverError, "code" | "message">): void {
    if (FATAL.has(error.code)) {
      this.events.onRefused(error as DroverError);
      return;
    }
    if (error.message !== this.complaint) log(`${error.message}; trying again`);
    this.complaint = error.message;
    const delay = this.isRemote ? REMOTE_RETRY_MS : RETRY_MS;
    setTimeout(() => this.connect(), error.code === "rate_limited" ? RATE_LIMITED_RETRY_MS : delay);
  }

  private accept(): void {
    if (this.complaint) log("connected");
    this.complaint = undefined;
    this.isAccepted = true;
    this.events.onAccepted();
    this.sendCalls();
  }

  drop(cause: string): void {
    this.connection?.close(cause);
  }

  /** Sends on the present connection, if any. If that ends first, `onReply` is never called. */
  request(method: string, keys: Keys, onReply: OnReply): void {
    const connection = this.connection;
    connection?.request(method, keys, (error, result) => {
      if (connection.isOpen) onReply(error, result);
    });
  }

  /** For what is safe to repeat: it is sent until it has an answer, over as many connections. */
  call(method: string, keys: Keys): Promise<unknown> {
    return new Promise((resolve, reject) => this.enqueue({ method, keys, resolve, reject }));
  }

  private enqueue(call: Call): void {
    this.unsent.add(call);
    this.sendCalls();
  }

  private sendCalls(): void {
    for (const call of this.unsent) {
      if (!this.isAccepted || this.calls === MAX_CALLS) return;
      this.unsent.delete(call);
      void this.send(call);
    }
  }

  private async send(call: Call): Promise<void> {
    this.calls++;
    try {
      call.resolve(await this.connection?.call(call.method, call.keys));
    } catch (error) {
      if (PASSING.has((error as DroverError).code)) setTimeout(() => this.enqueue(call), RETRY_MS);
      else call.reject(error);
    }
    this.calls--;
    this.sendCalls();
  }
}
