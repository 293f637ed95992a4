/** A job's options, and the protocol's keys for them. */
import { DroverError } from "./errors.js";
import { type Keys, plain } from "./values.js";

/** Milliseconds, or text such as "90s" and "1h30m". */
export type Duration = number | string;

/** The options of `droverctl submit` that apply to a handler's job. */
export interface JobOptions {
  queue?: string;
  priority?: number;
  group?: string;
  tags?: string[];
  delay?: Duration;
  at?: Date | string;
  expires?: Duration;
  host?: string;
  noSlot?: boolean;
  after?: number[];
  afterTag?: string;
  always?: boolean;
  timeout?: Duration;
  maxAttempts?: number;
  maxStalled?: number;
  atMostOnce?: boolean;
  backoffType?: "exponential" | "fixed";
  backoffDelay?: Duration;
  backoffJitter?: number;
  onFailure?: string;
  holdOnFailure?: boolean;
  maxWaiting?: number;
  maxPending?: number;
  onFull?: "coalesce" | "reject";
  idempotencyKey?: string;
  debounce?: Duration;
  debounceKey?: string;
  lock?: string;
  lockPath?: string;
  onConflict?: "wait" | "reject";
}

const DURATIONS = new Set(["delay", "expires", "timeout", "backoff_delay", "debounce"]);
const UNITS: Record<string, number> = { ms: 1, s: 1e3, m: 60e3, h: 3600e3, d: 864e5, w: 6048e5 };
const TERM = /(\d+(?:\.\d+)?) *(ms|[smhdw]) */g;

function parseDuration(text: string): number {
  if (text === "none") return 0;
  if (!text || text.replace(TERM, "")) return Number.NaN;
  let sum = 0;
  for (const [, count, unit = ""] of text.matchAll(TERM)) sum += Number(count) * (UNITS[unit] ?? 0);
  return sum;
}

export function milliseconds(duration: Duration): number {
  const ms = typeof duration === "string" ? parseDuration(duration.toLowerCase()) : duration;
  if (!Number.isFinite(ms) || ms < 0) {
    throw new DroverError(
      "invalid",
      `"${duration}" is not a duration; give a number and a unit, as in 500ms, 90s, 1h30m or 7d`,
    );
  }
  // Zero can mean "no limit", so nothing is rounded down to it.
  return ms > 0 ? Math.max(Math.round(ms), 1) : 0;
}

/** The supervisor checks the keys, and names one that it does not know. */
export function optionKeys(options: JobOptions): Keys {
  const keys: Keys = {};
  for (const [option, value] of Object.entries(options)) {
    if (value === undefined || value === null) continue;
    const key = option.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (DURATIONS.has(key)) keys[`${key}_ms`] = milliseconds(value);
    else keys[key] = value instanceof Date ? value.toISOString() : value;
  }
  return keys;
}

export function jobKeys(name: string, params: unknown, options: JobOptions): Keys {
  return { name, ...optionKeys(options), params: plain(params, "params") };
}

/** An option that is undefined leaves the default, and `at` takes the place of a default delay. */
export function withDefaults<Options extends JobOptions>(defaults: JobOptions, options: Options) {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const start = options.at ? { delay: undefined } : {};
  return { ...defaults, ...start, ...Object.fromEntries(given) } as Options;
}
