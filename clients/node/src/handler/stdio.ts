/** Writes that are done when they return, so that a handler may block or be killed right after. */
import { writeSync } from "node:fs";
import type { StreamName } from "../messages.js";

const pause = new Int32Array(new SharedArrayBuffer(4));

export function writeAll(fd: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      Atomics.wait(pause, 0, 0, 1);
    }
  }
}

/** Offers all that is written to stdout and stderr to `take`, and passes on what it leaves. */
export function divertOutput(take: (stream: StreamName, bytes: Buffer) => boolean): void {
  for (const name of ["stdout", "stderr"] as const) {
    const stream = process[name];
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      const encoding = rest.find((each) => typeof each === "string") as BufferEncoding | undefined;
      const callback = rest.find((each) => typeof each === "function");
      const bytes = typeof chunk === "string" ? Buffer.from(chunk, encoding) : Buffer.from(chunk);
      if (!take(name, bytes)) writeAll(stream.fd, bytes);
      if (callback) process.nextTick(callback);
      return true;
    };
  }
}
