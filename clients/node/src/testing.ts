/** For an application's own tests: runs handlers and captures submits, with no supervisor. */
import { capture } from "./capture.js";
import type { Child, Progress } from "./job.js";
import { Run } from "./run.js";
import type { Task } from "./task.js";
import { type Keys, plain } from "./values.js";

/** What the job finds when it asks. A wait with no answer here suspends it; sleeps are over at once. */
export interface Answers {
  attempt?: number;
  /** The values of steps that count as finished. */
  steps?: Record<string, unknown>;
  /** Each approver's message, or null for a timeout. */
  gates?: Record<string, string | null>;
  /** Each event's value, or null for a timeout. */
  events?: Record<string, string | null>;
  /** The children of each set. They have completed unless they say otherwise. */
  joins?: Record<string, Partial<Child>[]>;
}

export interface Trial<Result> {
  outcome: "succeeded" | "failed" | "unrecoverable" | "suspended";
  result?: Result;
  /** What the handler threw. */
  error?: unknown;
  /** The name of the gate, event or set that had no answer. */
  waitsFor?: string;
  snoozeMs?: number;
  /** Give these to the next runJob() to try a later attempt. */
  steps: Record<string, unknown>;
  /** In milliseconds, by name. */
  sleeps: Record<string, number>;
  progress: Progress[];
  /** The protocol's keys of each child's submit. */
  children: Keys[];
}

function lookUp<Value>(table: Record<string, Value> = {}, name: string): Value | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

class TrialRun<Result> extends Run {
  readonly trial: Omit<Trial<Result>, "outcome">;

  constructor(
    name: string,
    queue: string,
    params: unknown,
    private readonly answers: Answers,
  ) {
    const attempt = answers.attempt ?? 1;
    super({ id: 1, attempt, name, task: name, queue, params, timeout_ms: 0, kill_grace_ms: 0 });
    this.trial = { steps: { ...answers.steps }, sleeps: {}, progress: [], children: [] };
  }

  private readonly methods: Record<string, (name: string, keys: Keys) => unknown> = {
    step: (name) => ({
      done: Object.hasOwn(this.trial.steps, name),
      stdout: JSON.stringify(this.trial.steps[name]),
    }),
    "step.done": (name, { stdout }) => {
      this.trial.steps[name] = stdout ? JSON.parse(String(stdout)) : undefined;
    },
    progress: (_, keys) => void this.trial.progress.push(keys),
    sleep: (name, keys) => {
      this.trial.sleeps[name] = Number(keys.duration_ms);
      return { done: true };
    },
    submit: (_, { request, step, ...keys }) => ({ id: 1 + this.trial.children.push(keys) }),
    gate: (name) => {
      const message = lookUp(this.answers.gates, name);
      return { done: message !== undefined, approved: message !== null, message };
    },
    await: (name) => {
      const value = lookUp(this.answers.events, name);
      return { done: value !== undefined, timed_out: value === null, value };
    },
    join: (name) => {
      const given = lookUp(this.answers.joins, name);
      const isEmpty = !this.trial.children.some(({ child }) => child === name);
      const children = (given ?? []).map((child) => ({ state: "completed", ...child }));
      return { done: given !== undefined || isEmpty, children };
    },
  };

  async call(method: string, keys: Keys): Promise<Keys> {
    const name = String(keys.name);
    const answer = (this.methods[method]?.(name, plain(keys, method) as Keys) ?? {}) as Keys;
    if (answer.done === false && method !== "step") this.trial.waitsFor = name;
    return answer;
  }

  protected onError(error: unknown): void {
    this.trial.error = error;
  }
}

/** Runs one attempt in this process. Params and the result pass through JSON, as in a real job. */
export async function runJob<Params, Result>(
  task: Task<Params, Result>,
  params: Params,
  answers: Answers = {},
): Promise<Trial<Result>> {
  const queue = task.defaults.queue ?? "default";
  const run = new TrialRun<Result>(task.name, queue, plain(params, "params"), answers);
  const report = await run.run(task.handler);
  return {
    ...run.trial,
    outcome: (run.trial.waitsFor ? "suspended" : report.outcome) as Trial<Result>["outcome"],
    result: report.result as Result,
    snoozeMs: report.retry_after_ms as number | undefined,
  };
}

/** While `work` runs, no submit in this process is sent. Gives the protocol's keys of each. */
export async function captureSubmits(work: () => unknown): Promise<Keys[]> {
  const submits: Keys[] = [];
  const outer = capture.submit;
  capture.submit = (keys) => submits.push(keys);
  try {
    await work();
  } finally {
    capture.submit = outer;
  }
  return submits;
}
