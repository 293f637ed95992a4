/** Params and results are what JSON.stringify makes of them, within the protocol's limits. */
import { DroverError, messageOf } from "./errors.js";

export type Keys = Record<string, unknown>;

const MAX_BYTES = 1 << 20;
const MAX_VALUES = 150_000;
const MAX_DEPTH = 24;

function countValues(value: unknown, what: string, depth: number): number {
  if (typeof value !== "object" || value === null) return 1;
  if (depth === MAX_DEPTH) {
    throw new DroverError("too_large", `${what} must not be nested over ${MAX_DEPTH} deep`);
  }
  let count = 1;
  for (const item of Object.values(value)) count += countValues(item, what, depth + 1);
  return count;
}

function stringify(value: unknown, what: string): string | undefined {
  try {
    return JSON.stringify(value);
  } catch (cause) {
    throw new TypeError(`${what} cannot be JSON: ${messageOf(cause)}`, { cause });
  }
}

/** The supervisor hangs up on a message past its limits, so that is found out here. */
export function plain(value: unknown, what: string): unknown {
  const text = stringify(value, what);
  if (text === undefined) return undefined;
  const copy: unknown = JSON.parse(text);
  if (Buffer.byteLength(text) > MAX_BYTES || countValues(copy, what, 0) > MAX_VALUES) {
    throw new DroverError(
      "too_large",
      `${what} must not be over 1 MiB as JSON, or ${MAX_VALUES} values; ` +
        "store the data elsewhere, and pass its name",
    );
  }
  return copy;
}
