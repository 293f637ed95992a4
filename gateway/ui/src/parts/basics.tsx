// The small pieces that every screen is made of.
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { isAway, messageOf } from "../api";
import { fullTime, number, relative, visible, withoutAdvice } from "../format";
import { type Live, status } from "../live";
import { jobHref } from "../route";
import type { Job } from "../types";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

interface Parent {
  children?: ComponentChildren;
}

const TONES: Record<Tone, string[]> = {
  good: ["completed", "succeeded", "active", "up"],
  bad: [
    "dead",
    "failed",
    "timed_out",
    "unrecoverable",
    "stalled",
    "evicted",
    "backoff",
    "late",
    "absent",
    "broken",
  ],
  warn: ["paused", "starting", "stopping", "draining"],
  busy: ["running"],
  plain: [],
};

export function toneOf(state: string): Tone {
  return (Object.keys(TONES) as Tone[]).find((tone) => TONES[tone].includes(state)) ?? "plain";
}

export function Badge({ state, tone }: { state: string; tone?: Tone }): JSX.Element {
  return <span class={`badge ${tone ?? toneOf(state)}`}>{state.replace("_", " ")}</span>;
}

/** For a process, to be running is to be well. */
export function ProcessBadge({ state }: { state: string }): JSX.Element {
  return <Badge state={state} tone={state === "running" ? "good" : undefined} />;
}

export function None(): JSX.Element {
  return <span class="faint">–</span>;
}

export function Time({ at }: { at: string | null | undefined }): JSX.Element {
  return at ? (
    <time dateTime={at} title={fullTime(at)}>
      {relative(at)}
    </time>
  ) : (
    <None />
  );
}

export function JobLink({ id }: { id: number }): JSX.Element {
  return (
    <a class="id word" href={jobHref(id)}>
      #{id}
    </a>
  );
}

export function Progress({ of }: { of: NonNullable<Job["progress"]> }): JSX.Element {
  const { done, total, message } = of;
  const count = done === null ? "" : number(done) + (total ? ` of ${number(total)}` : "");

  return (
    <span class="progress">
      {done !== null && !!total && <progress value={done} max={total} aria-label="Progress" />}
      <span class="cut">{[count, message].filter(Boolean).join(" · ")}</span>
    </span>
  );
}

export function Heading(
  props: Parent & {
    title: string;
    up?: [label: string, href: string];
    beside?: ComponentChildren;
  },
): JSX.Element {
  const { title, up } = props;

  useLayoutEffect(() => {
    document.title = `${visible(title)} · Drover`;
  }, [title]);
  return (
    <div class="heading">
      <div class="title">
        {up && (
          <a class="up" href={up[1]}>
            {up[0]}
          </a>
        )}
        <h1>{title}</h1>
        {props.beside}
      </div>
      <div class="buttons">{props.children}</div>
    </div>
  );
}

export function Card(props: Parent & { title: string; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

export function Empty(props: Parent & { title: string; example?: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{props.title}</strong>
      <p>{props.children}</p>
      {props.example && <pre>{props.example}</pre>}
    </div>
  );
}

export function Notice({ tone, children }: Parent & { tone: Tone }): JSX.Element {
  return <div class={`notice ${tone}`}>{children}</div>;
}

/** Shows the data once it has come.  The page's frame speaks for an outage. */
export function Loaded<T>(props: {
  live: Live<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  const { data, error } = props.live;
  const isOutage = isAway(error) || status.value?.store.ok === false;
  const problem = error && !isOutage ? withoutAdvice(messageOf(error)) : "";

  return (
    <>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {data !== undefined
        ? props.children(data)
        : !problem && (
            <div class="loading" aria-busy="true">
              {isOutage ? "This will show when Drover answers again." : "Loading…"}
            </div>
          )}
    </>
  );
}

/** Names and their values.  Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(of).map(([name, value]) =>
        value ? (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

export function Choices(props: {
  label: string;
  of: [label: string, href: string, isChosen: boolean][];
}): JSX.Element {
  return (
    <nav class="choices" aria-label={props.label}>
      {props.of.map(([label, to, isChosen]) => (
        <a key={label} href={to} aria-current={isChosen}>
          {label}
        </a>
      ))}
    </nav>
  );
}
