/** Submits jobs, and asks about them. */
import { capture } from "./capture.js";
import { addressOf, Connection, type ConnectOptions } from "./connection.js";
import { DroverError } from "./errors.js";
import { type Duration, type JobOptions, jobKeys, optionKeys } from "./options.js";
import type { Keys } from "./values.js";

/** What `droverctl get --json` prints. */
export interface JobRecord extends Keys {
  id: number;
  name: string;
  queue: string;
  state: string;
  params?: unknown;
  result?: unknown;
  error?: string | null;
}

/** A connection in the application's transaction, such as a client of the pg package. */
export interface Queryable {
  query(text: string, values: string[]): Promise<{ rows: Keys[] }>;
}

export interface SubmitOptions extends JobOptions {
  /** Submit in SQL on this connection: the job exists only if its transaction commits. */
  conn?: Queryable;
}

/** PostgreSQL would abort the caller's whole transaction over these characters. */
function asJsonb(keys: Keys): string {
  const text = JSON.stringify(keys);
  if (/\\u(0000|d[89a-f])/.test(text.replaceAll("\\\\", ""))) {
    throw new DroverError(
      "invalid",
      "the job holds a NUL or a lone surrogate, which jsonb cannot; remove it, or use base64",
    );
  }
  return text;
}

async function submitInSql(conn: Queryable, keys: Keys): Promise<number> {
  const sql = "SELECT drover.submit($1::jsonb)::text AS answer";
  const { rows } = await conn.query(sql, [asJsonb(keys)]);
  const { id, error } = JSON.parse(String(rows[0]?.answer));
  if (error) throw new DroverError(error.code, error.message);
  return id;
}

/**
 * It connects at the first call, and again after a connection is lost. Calls may overlap.
 * While none is waiting, it does not keep the process alive.
 */
export class Client {
  private connecting?: Promise<Connection>;
  private calls = 0;

  constructor(private readonly options: ConnectOptions = {}) {}

  private async connect(): Promise<Connection> {
    const connection = await Connection.open(addressOf(this.options));
    connection.whenClosed(() => {
      this.connecting = undefined;
    });
    return connection;
  }

  /** Any method of drover-protocol(7), with the protocol's own keys. */
  async call<Result = Keys>(method: string, keys: Keys = {}): Promise<Result> {
    this.connecting ??= this.connect().catch((error) => {
      this.connecting = undefined;
      throw error;
    });
    const connection = await this.connecting;
    this.calls++;
    connection.socket.ref();
    try {
      return (await connection.call(method, keys)) as Result;
    } finally {
      if (--this.calls === 0) connection.socket.unref();
    }
  }

  /** Gives the job's id, once it is on disk. */
  async submit(name: string, params?: unknown, options: SubmitOptions = {}): Promise<number> {
    const { conn, ...rest } = options;
    const keys = jobKeys(name, params, rest);
    if (capture.submit) return capture.submit(keys);
    if (conn) return submitInSql(conn, keys);
    return (await this.call<{ id: number }>("submit", keys)).id;
  }

  get(id: number): Promise<JobRecord> {
    return this.call("get", { id });
  }

  /** Gives the job once it has finished, whichever way. */
  async wait(id: number, { timeout }: { timeout?: Duration } = {}): Promise<JobRecord> {
    await this.call("wait", { ids: [id], ...optionKeys({ timeout }) });
    return this.get(id);
  }

  async cancel(id: number): Promise<void> {
    await this.call("cancel", { ids: [id] });
  }

  async retry(id: number): Promise<void> {
    await this.call("retry", { ids: [id] });
  }

  /** Sends the event that a job's waitFor() asks for. */
  async send(id: number, name: string, value?: string): Promise<void> {
    await this.call("send", { id, name, value });
  }

  async approve(id: number, message?: string): Promise<void> {
    await this.call("approve", { id, message });
  }

  async reject(id: number, message?: string): Promise<void> {
    await this.call("reject", { id, message });
  }

  async close(): Promise<void> {
    const connection = await this.connecting?.catch(() => undefined);
    connection?.close("the client was closed");
  }
}
