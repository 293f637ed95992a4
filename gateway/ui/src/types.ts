// What the page uses of the results in drover-protocol(7).  Times are RFC 3339.

export const STATES = [
  "running",
  "waiting",
  "delayed",
  "blocked",
  "paused",
  "completed",
  "dead",
  "cancelled",
] as const;
export type State = (typeof STATES)[number];
export type Counts = Record<State, number>;
export type Keys = Record<string, unknown>;

export interface Spec {
  queue?: string;
  task?: string;
  argv?: string[];
  shell?: string;
  url?: string;
  params?: unknown;
}

export interface Outline {
  id: number;
  name: string;
  state: State;
}

export interface Job extends Outline, Spec {
  queue: string;
  priority: number;
  tags: string[];
  group?: string;
  lock?: string;
  cwd?: string;
  user: string | null;
  run_as: string | null;
  parent: number | null;
  attempts_made: number;
  max_attempts: number;
  timeout_ms: number;
  error: string | null;
  warning: string | null;
  result: unknown;
  step: string | null;
  created_at: string;
  run_at: string | null;
  started_at: string | null;
  finished_at: string | null;
  gate: { name: string; message: string | null } | null;
  suspended: { kind: string; name: string | null; until: string | null } | null;
  progress: { done: number | null; total: number | null; message: string | null } | null;
}

export interface Attempt {
  number: number;
  host: string;
  outcome: string | null;
  error: string | null;
  started_at: string;
  finished_at: string | null;
  duration_ms: number;
  cpu_ms: number | null;
  peak_memory: number | null;
}

export interface WholeJob extends Job {
  attempts: Attempt[];
  steps: { name: string; attempt: number; finished_at: string }[];
}

export interface Output {
  state: State;
  attempt: number;
  host: string | null;
  running: boolean;
  more: boolean;
  elsewhere: boolean;
  stdout: string;
  stderr: string;
  stdout_offset: number;
  stderr_offset: number;
  stdout_skipped: number;
  stderr_skipped: number;
}

export interface Cause {
  cause: string;
  count: number;
  ids: number[];
  first_at: string;
  last_at: string;
}

export interface Queue {
  queue: string;
  jobs: Counts;
  paused: boolean;
  paused_by?: string | null;
  paused_until?: string | null;
  paused_message?: string | null;
  max_running: number | null;
  rate: string | null;
  group_max_running?: number;
  group_rate?: string;
}

export interface Run {
  tick: string;
  trigger: string;
  job_id: number | null;
  state: State | null;
  outcome: string | null;
  exit_code: number | null;
  duration_ms: number | null;
  skipped: number;
  reason: string | null;
}

export interface Schedule {
  name: string;
  expr: string;
  tz: string;
  overlap: string;
  catch_up: string;
  paused: boolean;
  late: boolean;
  error: string | null;
  command: string | null;
  job: Spec | null;
  next_at: string | null;
  last_success_at: string | null;
  expect_success_ms: number;
  jitter_delay_ms: number;
  declared: { host: string; file: string }[];
  runs?: Run[];
}

export interface Instance {
  number: number;
  pid: number | null;
  state: string;
  started_at: string | null;
  crash_count: number;
  error: string | null;
}

export interface Service {
  name: string;
  state: string;
  instances: Instance[];
}

export interface Status {
  host: string;
  version: string;
  stopping: boolean;
  store: { kind: string; ok: boolean; error?: string | null };
  jobs: Counts | null;
  services: Service[];
  workers: {
    pool: string;
    pid: number | null;
    state: string;
    crash_count: number;
    running_jobs: number;
    last_error: string | null;
  }[];
}

export interface Host {
  host: string;
  node: string;
  version: string;
  alive: boolean;
  this_host: boolean;
  heartbeat_at: string | null;
  workers: {
    pool: string | null;
    pid: number | null;
    slots: number;
    queues: string[];
    tasks: string[];
  }[];
}

export interface Lock {
  lock: string;
  holder: Outline & { since: string | null };
  waiting: number;
  waiters: number[];
}

export interface AuditEvent {
  stream: string;
  line: Keys & { ts: string; event: string; user?: string | null; job_id?: number };
}

export interface Step {
  at: string;
  attempts: number;
  succeeded: number;
  failed: number;
  avg_wait_ms: number;
  max_wait_ms: number;
}

export interface Results {
  audit: { events: AuditEvent[]; next: string | null };
  cancel: { count: number };
  count: { total: number; jobs: Counts; counted_at: string };
  delete: { count: number };
  dependencies: { after: Outline[]; dependents: Outline[] };
  doctor: { checks: { name: string; status: "ok" | "warn" | "fail"; message: string }[] };
  failures: { failures: Cause[]; total: number; omitted: number };
  get: WholeJob;
  history: { step_ms: number; steps: Step[] };
  hosts: { hosts: Host[] };
  list: { jobs: Job[]; next: number | null };
  locks: { locks: Lock[]; omitted: number };
  logs: Output;
  retry: { count: number; skipped: number };
  status: Status;
  submit: { id: number; coalesced: boolean; warning?: string };
  why: { reason: string; message: string };
  approve: unknown;
  edit: unknown;
  reject: unknown;
  send: unknown;
  "queue.list": { queues: Queue[] };
  "queue.pause": unknown;
  "queue.resume": unknown;
  "queue.set": unknown;
  "schedule.get": Schedule;
  "schedule.list": { schedules: Schedule[]; next: string | null };
  "schedule.next": string[];
  "schedule.pause": unknown;
  "schedule.resume": unknown;
  "schedule.run": Results["submit"];
  "schedule.runs": { runs: Run[] };
  "service.list": { services: Service[] };
  "service.logs": {
    lines: { time: string; instance: number; stream: string; text: string }[];
    cursor: string;
    more: boolean;
  };
  "service.restart": unknown;
  "service.start": unknown;
  "service.stop": unknown;
  "task.list": { tasks: { name: string }[] };
}
