import cronstrue from "cronstrue";
import type { Spec } from "./types";

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const numbers = new Intl.NumberFormat("en");
const shortNumbers = new Intl.NumberFormat("en", { notation: "compact" });

export const number = (n: number): string => numbers.format(n);
export const shortNumber = (n: number): string => shortNumbers.format(n);

export function plural(n: number, noun: string): string {
  return `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** Drover's messages are written to follow a colon. */
export function sentence(text: string): string {
  return text.replace(/^[a-z]+(?= )/, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}

/** A message without the command that it recommends, for where the page has its own way. */
export function withoutAdvice(message: string): string {
  return sentence(message.replace(/(?:; [^;:]*)?: droverctl .*$/, ""));
}

/** Its largest units, as in 250ms, 4.2s or 2m 5s. */
export function duration(ms: number, units = 2): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 10_000 && units > 1) return `${Number((ms / 1000).toFixed(1))}s`;

  const parts = Object.entries(UNITS).map(([unit, size], i, all) => ({
    unit,
    count: Math.floor((ms % (all[i - 1]?.[1] ?? Infinity)) / size),
  }));
  const first = parts.findIndex((part) => part.count > 0);

  return parts
    .slice(first, Math.min(first + units, 4))
    .filter((part) => part.count > 0)
    .map((part) => part.count + part.unit)
    .join(" ");
}

/** Reads a duration as droverctl does.  An empty text is none. */
export function parseDuration(text: string): number | undefined {
  let ms = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?)\s*(ms|[dhms])/gi, (_, count: string, unit: string) => {
    ms += Number(count) * UNITS[unit.toLowerCase() as keyof typeof UNITS];
    return "";
  });

  if (rest.trim()) throw new Error(`"${text}" is not a duration; write one like 90s, 1h30m or 7d`);
  return text.trim() ? Math.round(ms) : undefined;
}

export function relative(time: string): string {
  const ms = Date.parse(time) - Date.now();

  if (Math.abs(ms) < 2000) return "just now";
  return ms > 0
    ? `in ${duration(ms, ms < UNITS.h || ms > 7 * UNITS.d ? 1 : 2)}`
    : `${duration(-ms, 1)} ago`;
}

function timeFormat(options: Intl.DateTimeFormatOptions): (time: string | number) => string {
  const format = new Intl.DateTimeFormat("en-GB", options);

  return (time) => format.format(new Date(time));
}

const MINUTE = { hour: "2-digit", minute: "2-digit" } as const;
const DATE = { day: "numeric", month: "short" } as const;

export const clock = timeFormat({ ...MINUTE, second: "2-digit" });
export const minute = timeFormat(MINUTE);
export const day = timeFormat(DATE);
export const dayAndMinute = timeFormat({ weekday: "short", ...DATE, ...MINUTE });
export const dateAndMinute = timeFormat({ weekday: "short", ...DATE, year: "numeric", ...MINUTE });
export const moment = timeFormat({ ...DATE, ...MINUTE, second: "2-digit" });
export const fullTime = timeFormat({ dateStyle: "full", timeStyle: "long" });

export function bytes(n: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 3);

  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** Shows escape codes, and the marks that reorder text, instead of letting them act. */
export function visible(text: string): string {
  return text.replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, (control) =>
    control < " " ? String.fromCharCode(0x2400 + control.charCodeAt(0)) : "\ufffd",
  );
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function commandOf(spec: Spec): string | undefined {
  return spec.shell ?? spec.argv?.map(shellWord).join(" ") ?? spec.url;
}

/** A schedule's expression in words.  One with A~B, whose value Drover chooses, stays as it is. */
export function inWords(expr: string): string {
  if (expr.startsWith("@every")) return `Every${expr.slice("@every".length)}`;
  if (expr === "@reboot") return "At each boot";
  if (expr.includes("~")) return expr;

  // As in cron, both day fields must match if either starts with a star.
  const [, , date = "", , weekday = ""] = expr.split(/\s+/);

  try {
    return cronstrue.toString(expr, {
      use24HourTimeFormat: true,
      verbose: /^(\d+ \d+ \* \* \*|@daily|@midnight)$/.test(expr),
      logicalAndDayFields: date.startsWith("*") || weekday.startsWith("*"),
    });
  } catch {
    return expr;
  }
}
