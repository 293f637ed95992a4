/** A refusal, with a `code` from drover-protocol(7); or `not_running`, if nothing was sent. */
export class DroverError extends Error {
  override name = "DroverError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** A handler throws this when another attempt would fail too. */
export class Unrecoverable extends Error {
  override name = "Unrecoverable";
}

/** The reason of a job's signal. */
export class Stopped extends Error {
  override name = "Stopped";

  constructor(
    readonly outcome: "timed_out" | "interrupted",
    message: string,
  ) {
    super(message);
  }
}

/** Ends a handler whose job is to wait. To catch it does not make the attempt go on. */
export class Suspended extends Error {
  override name = "Suspended";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
