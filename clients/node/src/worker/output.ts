/** One stream of an attempt's output: sent in pieces while it runs, and its end with the result. */
import type { StreamName } from "../messages.js";
import type { Keys } from "../values.js";

const TAIL = { stdout: 64 << 10, stderr: 16 << 10 };
const MAX_STREAMED = 32 << 20;
const MAX_PIECE = 256 << 10;
const DELAY_MS = 100;

export class Output {
  private total = 0;
  private tail: Buffer = Buffer.alloc(0);
  private unsent: Buffer[] = [];
  private offset = 0;
  private isRefused = false;
  private timer?: NodeJS.Timeout;
  private sending?: Promise<void>;

  constructor(
    private readonly stream: StreamName,
    private readonly call: (method: string, keys: Keys) => Promise<unknown>,
  ) {}

  add(bytes: Buffer): void {
    const room = this.isRefused ? 0 : MAX_STREAMED - this.total;
    this.total += bytes.length;
    this.tail = Buffer.concat([this.tail, bytes]).subarray(-TAIL[this.stream]);
    if (room <= 0) return;
    this.unsent.push(bytes.subarray(0, room));
    this.timer ??= setTimeout(() => this.flush(), DELAY_MS);
  }

  private flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.sending = (this.sending ?? Promise.resolve()).then(() => this.sendUnsent());
    return this.sending;
  }

  private async sendUnsent(): Promise<void> {
    const bytes = Buffer.concat(this.unsent.splice(0));
    for (let start = 0; start < bytes.length && !this.isRefused; start += MAX_PIECE) {
      const data = bytes.subarray(start, start + MAX_PIECE);
      try {
        await this.call("job.output", { stream: this.stream, offset: this.offset, data });
      } catch {
        this.isRefused = true; // the result still brings the end of it
      }
      this.offset += data.length;
    }
  }

  /** Its keys of job.done. */
  get summary(): Keys {
    return { [this.stream]: this.tail, [`${this.stream}_bytes`]: this.total };
  }

  /** Sends what is left. A short job's output needs no request of its own. */
  async finish(): Promise<void> {
    clearTimeout(this.timer);
    if (this.sending || this.total > this.tail.length) await this.flush();
  }
}
