// Keeping what is shown up to date, at little cost to the supervisor.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, roundTrip } from "./api";
import { Shared } from "./shared";
import type { Keys, Results, Status } from "./types";

export const OFTEN = 2000;
export const SELDOM = 10_000;
/** A read is followed by a rest so many times as long as its work took, up to LONGEST_REST. */
const REST_FACTOR = 100;
const LONGEST_REST = 30_000;

const changes = new Shared(0);

/** Reads everything on the screen again, as after a change. */
export function refresh(): void {
  changes.set(changes.value + 1);
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());

export interface Live<T> {
  data?: T;
  error?: unknown;
}

export interface Pace {
  every?: number;
  /** While this stays the same, the answer is not expected to change, and is read seldom. */
  unless?: unknown;
  /** It is cheap, so a slow answer is no reason to rest. */
  steady?: boolean;
}

/** Calls load now and then while the tab is visible, and from scratch when the key changes. */
export function useLive<T>(
  key: string,
  load: (signal: AbortSignal, previous?: T) => Promise<T>,
  pace: Pace = {},
): Live<T> {
  const [state, setState] = useState<Live<T> & { key?: string }>({});
  const latest = useRef({ load, pace });

  latest.current = { load, pace };
  useLayoutEffect(() => {
    const stop = new AbortController();
    let data: T | undefined;
    let timer: number | undefined;
    let isReading = false;
    let isWantedAgain = false;
    let last = { at: 0, took: 0, unless: undefined as unknown };

    async function read(): Promise<void> {
      clearTimeout(timer);
      isWantedAgain = isReading;
      if (isReading || (document.hidden && last.at)) return;

      const { load, pace } = latest.current;
      const at = performance.now();
      let error: unknown;

      isReading = true;
      try {
        data = await load(stop.signal, data);
      } catch (caught) {
        error = caught;
      }
      isReading = false;
      if (stop.signal.aborted) return;
      setState({ key, data, error });

      // One slow answer may be the browser's doing, so the quicker of two counts.
      const took = Math.max(performance.now() - at - roundTrip, 0);
      const rest = pace.steady || error ? 0 : REST_FACTOR * Math.min(took, last.took);

      last = { at, took, unless: error ? undefined : pace.unless };
      if (isWantedAgain) read();
      else timer = setTimeout(tick, Math.max(pace.every ?? OFTEN, Math.min(rest, LONGEST_REST)));
    }

    function tick(): void {
      const { unless, every = OFTEN } = latest.current.pace;
      const isRecent = performance.now() - last.at < LONGEST_REST;

      if (unless !== undefined && unless === last.unless && isRecent)
        timer = setTimeout(tick, every);
      else read();
    }

    const unlisten = changes.listen(read);

    read();
    return () => {
      stop.abort();
      unlisten();
      clearTimeout(timer);
    };
  }, [key]);
  return state.key === key ? state : {};
}

export function useCall<M extends keyof Results>(
  method: M,
  keys: Keys = {},
  pace?: Pace,
): Live<Results[M]> {
  return useLive(method + JSON.stringify(keys), (signal) => call(method, keys, signal), pace);
}

/** The latest status, which the page's frame reads for all screens. */
export const status = new Shared<Status | undefined>(undefined);
