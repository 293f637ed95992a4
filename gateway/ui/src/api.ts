// The session, and calls to the gateway.  URLs are relative, so the page works under any prefix.
import { parseJson } from "./json";
import { Shared } from "./shared";
import type { Keys, Results } from "./types";

export interface Session {
  key: string;
  name: string;
  role: "read" | "operate";
  /** Its token is only for some tasks or queues. */
  bounded: boolean;
}

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

// Cookies are shared between ports, and this storage is not.
const STORAGE_KEY = `drover session ${location.pathname}`;

function storedSession(): Session | null {
  return JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "null");
}

export const session = new Shared(storedSession());
/** Why the last session ended, or signing in failed. */
export const signInNote = new Shared("");

addEventListener("storage", () => {
  if (storedSession()?.key !== session.value?.key) session.set(storedSession());
});

function setSession(value: Session | null, note = ""): void {
  localStorage.setItem(STORAGE_KEY, JSON.stringify(value));
  signInNote.set(note);
  session.set(value);
}

export function mayOperate(): boolean {
  return session.value?.role === "operate";
}

export function isAway(error: unknown): boolean {
  return error instanceof ApiError && error.code === "not_running";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The time of the quickest answer so far, which is about what the network takes. */
export let roundTrip = Infinity;

async function request(verb: string, path: string, keys: Keys, signal?: AbortSignal) {
  const began = performance.now();
  let status: number;
  let body: unknown;

  try {
    const reply = await fetch(path, {
      method: verb,
      headers: { "Content-Type": "application/json", "X-Drover-Session": session.value?.key ?? "" },
      body: JSON.stringify(keys),
      signal,
    });
    status = reply.status;
    body = parseJson(await reply.text());
  } catch {
    throw new ApiError("not_running", "Drover did not answer; look before you try again");
  }
  roundTrip = Math.min(roundTrip, performance.now() - began);
  if (status === 200) return body;

  const { error } = body as { error?: { code: string; message: string } };

  throw new ApiError(error?.code ?? "not_running", error?.message ?? `HTTP status ${status}`);
}

export async function call<M extends keyof Results>(
  method: M,
  keys: Keys = {},
  signal?: AbortSignal,
): Promise<Results[M]> {
  const used = session.value;

  try {
    return (await request("POST", `api/${method}`, keys, signal)) as Results[M];
  } catch (error) {
    const hasEnded =
      error instanceof ApiError && ["unauthorized", "rate_limited"].includes(error.code);

    if (hasEnded && used && used.key === storedSession()?.key)
      setSession(null, "Your session has ended. Sign in again to go on.");
    throw error;
  }
}

export async function signIn(proof: { code: string } | { token: string }): Promise<void> {
  try {
    setSession((await request("POST", "session", proof)) as Session);
  } catch (error) {
    signInNote.set(messageOf(error));
  }
}

export async function signOut(): Promise<void> {
  try {
    await request("DELETE", "session", {});
  } finally {
    setSession(null);
  }
}
