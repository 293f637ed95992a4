// The methods that answer in pages, read until there is enough.
import { call } from "./api";
import type { Job, Keys, Schedule } from "./types";

export interface Found {
  jobs: Job[];
  /** The cursor for older jobs, if there may be any. */
  next: number | null;
}

export async function findJobs(keys: Keys, limit: number, signal?: AbortSignal): Promise<Found> {
  const jobs: Job[] = [];
  let cursor = keys.cursor;

  do {
    const page = await call("list", { ...keys, cursor, limit: limit - jobs.length }, signal);

    jobs.push(...page.jobs);
    cursor = page.next;
  } while (cursor);

  const last = jobs[limit - 1];

  return { jobs, next: last && last.id > 1 ? last.id - 1 : null };
}

export async function allSchedules(runs: number, signal: AbortSignal): Promise<Schedule[]> {
  const schedules: Schedule[] = [];
  let cursor: string | null = null;

  do {
    const page: { schedules: Schedule[]; next: string | null } = await call(
      "schedule.list",
      { runs, cursor },
      signal,
    );

    schedules.push(...page.schedules);
    cursor = page.next;
  } while (cursor);
  return schedules;
}
