export { Client, type JobRecord, type Queryable, type SubmitOptions } from "./client.js";
export type { ConnectOptions } from "./connection.js";
export { DroverError, Stopped, Suspended, Unrecoverable } from "./errors.js";
export type { Child, GateAnswer, Job, Progress } from "./job.js";
export type { Duration, JobOptions } from "./options.js";
export type { Handler, Task } from "./task.js";
export { Worker, type WorkerOptions } from "./worker.js";
