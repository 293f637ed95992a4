// What an operator can do.  Whatever loses work or data asks first.
import { call } from "./api";
import { number, parseDuration, plural } from "./format";
import { parseJson } from "./json";
import { findJobs } from "./pages";
import { say } from "./parts/action";
import { ask } from "./parts/dialog";
import { go, jobHref } from "./route";
import type { Job, Keys, Queue, State } from "./types";

const DELETED_AT_ONCE = 500;

const either = new Intl.ListFormat("en-GB", { type: "disjunction" });

type Report = (progress: string) => void;

interface Change {
  verb: string;
  states: State[];
  consequence: string;
  isDangerous: boolean;
  /** Takes ids or a filter, and returns what to tell the operator. */
  apply: (jobs: Keys, report: Report) => Promise<string>;
}

export const RETRY: Change = {
  verb: "Retry",
  states: ["dead", "cancelled"],
  consequence:
    "Each goes back to its queue with all its attempts. Finished steps are not repeated.",
  isDangerous: false,
  async apply(jobs) {
    const { count, skipped } = await call("retry", jobs);
    const rest = skipped ? `; ${number(skipped)} could not be; retry one to see why` : "";

    return `Retried ${plural(count, "job")}${rest}`;
  },
};

export const CANCEL: Change = {
  verb: "Cancel",
  states: ["running", "waiting", "delayed", "blocked", "paused"],
  consequence:
    "A running job is stopped, and its children are cancelled too. You can retry it later.",
  isDangerous: true,
  apply: async (jobs) => `Cancelled ${plural((await call("cancel", jobs)).count, "job")}`,
};

async function deleteMatching(filter: Keys, report: Report): Promise<number> {
  let count = 0;
  let cursor: number | null = null;

  do {
    const found = await findJobs({ ...filter, cursor }, DELETED_AT_ONCE);
    const ids = found.jobs.map((job) => job.id);

    if (ids.length) count += (await call("delete", { ids })).count;
    report(`Deleted ${number(count)}…`);
    cursor = found.next;
  } while (cursor);
  return count;
}

export const DELETE: Change = {
  verb: "Delete",
  states: ["completed", "dead", "cancelled"],
  consequence: "Attempts, results and output are deleted too. This cannot be undone.",
  isDangerous: true,
  async apply(jobs, report) {
    const count = jobs.ids
      ? (await call("delete", jobs)).count
      : await deleteMatching(jobs, report);

    return `Deleted ${plural(count, "job")}`;
  },
};

export function confirm(change: Change, count: number, jobs: Keys, then?: () => void): void {
  const what = `${change.verb} ${plural(count, "job")}`;
  const [id] = count === 1 && Array.isArray(jobs.ids) ? jobs.ids : [];

  ask({
    title: id ? `${change.verb} job #${id}?` : `${what}?`,
    body:
      (jobs.ids
        ? ""
        : `These are all the ${either.format(jobs.state as State[])} jobs that match. `) +
      change.consequence,
    button: what,
    isDangerous: change.isDangerous,
    async run(_, report) {
      say(await change.apply(jobs, report));
      then?.();
    },
  });
}

/** The states in which a job both matches the filter and can be changed. */
export function statesFor(change: Change, filter: Keys): State[] {
  const asked = filter.state as string[] | undefined;

  return change.states.filter((state) => !asked || asked.includes(state));
}

/** Jobs that are submitted after the count are left alone. */
export async function confirmMatching(
  change: Change,
  filter: Keys,
  then?: () => void,
): Promise<void> {
  const keys = { ...filter, state: statesFor(change, filter) };
  const { total, counted_at } = await call("count", keys);

  if (total === 0) say(`There is nothing to ${change.verb.toLowerCase()} among these jobs`);
  else confirm(change, total, { until: counted_at, ...keys }, then);
}

export function cancel(ids: number[]): void {
  confirm(CANCEL, ids.length, { ids });
}

export async function retry(ids: number[]): Promise<void> {
  say(await RETRY.apply({ ids }, () => {}));
}

export function retryCause(cause: string, filter: Keys = {}): Promise<void> {
  return confirmMatching(RETRY, { ...filter, cause, state: ["dead"] });
}

export async function startNow(id: number): Promise<void> {
  await call("edit", { id, now: true });
  say(`Job #${id} is due now`);
}

export function answerGate(job: Job, method: "approve" | "reject"): void {
  const [verb, past] = method === "approve" ? ["Approve", "Approved"] : ["Reject", "Rejected"];

  ask({
    title: `${verb} ${job.name} #${job.id}?`,
    body: job.gate?.message ?? `It waits at the gate ${job.gate?.name}.`,
    fields: { message: { label: "Note", hint: "Optional" } },
    button: verb,
    isDangerous: method === "reject",
    async run({ message }) {
      await call(method, { id: job.id, gate: job.gate?.name, message: message || null });
      say(`${past} job #${job.id}`);
    },
  });
}

export function sendEvent(job: Job): void {
  const awaited = job.suspended?.kind === "await" ? job.suspended.name : "";

  ask({
    title: `Send an event to job #${job.id}`,
    body: "It is kept until the job awaits it.",
    fields: {
      name: { label: "Event", value: awaited, required: true },
      value: { label: "Value", hint: "Optional", lines: 3 },
    },
    button: "Send",
    async run({ name, value }) {
      await call("send", { id: job.id, name, value });
      say(`Sent ${name} to job #${job.id}`);
    },
  });
}

function parseParams(text: string): unknown {
  try {
    return text.trim() ? parseJson(text) : null;
  } catch (error) {
    throw new Error(`Params must be JSON: ${(error as Error).message}`);
  }
}

export async function submitTask(): Promise<void> {
  // A token with bounds may not list the tasks, and can still type one.
  const { tasks } = await call("task.list").catch(() => ({ tasks: [] }));
  const names = [...tasks.map((task) => task.name), "noop"];

  ask({
    title: "Submit a task",
    fields: {
      task: {
        label: "Task",
        required: true,
        suggestions: names,
        hint: names.slice(0, 3).join(", "),
      },
      params: { label: "Params", hint: '{"to": "ann"}', lines: 5 },
      queue: { label: "Queue", hint: "The task's own", isHalf: true },
      delay: { label: "Delay", hint: "Such as 10m", isHalf: true },
      priority: { label: "Priority", hint: "Lower runs first", isHalf: true, type: "number" },
      tag: { label: "Tag", hint: "None", isHalf: true },
    },
    button: "Submit",
    async run({ task, params, queue, delay, priority, tag }) {
      const { id, warning } = await call("submit", {
        name: task,
        params: parseParams(params),
        queue: queue || null,
        delay_ms: parseDuration(delay),
        priority: priority ? Number(priority) : null,
        tags: tag ? [tag] : null,
      });

      say(warning ?? `Submitted job #${id}`, !!warning);
      go(jobHref(id));
    },
  });
}

export function pauseQueue(queue: string): void {
  ask({
    title: `Pause the queue ${queue}?`,
    body: "Running jobs go on, and new ones wait.",
    fields: {
      message: { label: "Reason", hint: "Shown to whoever wonders why" },
      time: { label: "For", hint: "Until it is resumed, or such as 30m" },
    },
    button: "Pause",
    async run({ message, time }) {
      await call("queue.pause", { queue, message: message || null, for_ms: parseDuration(time) });
      say(`Paused the queue ${queue}`);
    },
  });
}

export async function resumeQueue(queue: string): Promise<void> {
  await call("queue.resume", { queue });
  say(`Resumed the queue ${queue}`);
}

export function limitQueue(now: Queue): void {
  const most = { hint: "No limit", isHalf: true, type: "number" } as const;
  const rate = { hint: "Such as 100/1m", isHalf: true };

  ask({
    title: `Limits of the queue ${now.queue}`,
    body: "They hold for all hosts together.",
    fields: {
      max_running: { ...most, label: "Running at once", value: now.max_running || "" },
      rate: { ...rate, label: "Rate", value: now.rate },
      group_max_running: { ...most, label: "Running in each group", value: now.group_max_running },
      group_rate: { ...rate, label: "Rate of each group", value: now.group_rate },
    },
    button: "Save",
    async run(values) {
      await call("queue.set", {
        queue: now.queue,
        max_running: Number(values.max_running),
        rate: values.rate.trim() || "none",
        group_max_running: Number(values.group_max_running),
        group_rate: values.group_rate.trim() || "none",
      });
      say(`Saved the limits of ${now.queue}`);
    },
  });
}

export async function runSchedule(name: string): Promise<void> {
  const { id, coalesced } = await call("schedule.run", { name });

  say(coalesced ? `Job #${id} is unfinished, so no other was made` : `Submitted job #${id}`);
}

export async function pauseSchedule(name: string): Promise<void> {
  await call("schedule.pause", { name });
  say(`Paused the schedule ${name}`);
}

export async function resumeSchedule(name: string): Promise<void> {
  await call("schedule.resume", { name });
  say(`Resumed the schedule ${name}`);
}

export async function startService(name: string): Promise<void> {
  await call("service.start", { names: [name] });
  say(`Started ${name}`);
}

export function stopService(name: string): void {
  ask({
    title: `Stop ${name}?`,
    body: "It stays stopped until someone starts it.",
    button: "Stop",
    isDangerous: true,
    async run() {
      await call("service.stop", { names: [name] });
      say(`Stopped ${name}`);
    },
  });
}

export function restartService(name: string): void {
  ask({
    title: `Restart ${name}?`,
    body: "Its instances restart one at a time. If one does not become ready, the rest are left alone.",
    button: "Restart",
    async run() {
      await call("service.restart", { names: [name] });
      say(`Restarted ${name}`);
    },
  });
}
