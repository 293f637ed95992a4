// A job's waits, attempts and steps, as bars.
import type { JSX } from "preact";
import { bytes, duration, moment } from "../format";
import { Card, type Tone, toneOf } from "../parts/basics";
import type { Attempt, WholeJob } from "../types";

const ATTEMPTS_SHOWN = 30;

interface Span {
  label: string;
  note?: string;
  kind: "wait" | "attempt" | "step";
  tone: Tone;
  from: number;
  to: number;
}

function noteOf(attempt: Attempt): string {
  const { outcome, error, host, cpu_ms, peak_memory } = attempt;

  return [
    error ?? outcome?.replace("_", " ") ?? "running",
    cpu_ms !== null && `CPU ${duration(cpu_ms)}`,
    peak_memory && bytes(peak_memory),
    host,
  ]
    .filter(Boolean)
    .join(" · ");
}

function spansOfAttempt(job: WholeJob, attempt: Attempt): Span[] {
  const tone = toneOf(attempt.outcome ?? "running");
  const from = Date.parse(attempt.started_at);
  const to = attempt.finished_at ? Date.parse(attempt.finished_at) : from + attempt.duration_ms;
  const spans: Span[] = [
    { label: `Attempt ${attempt.number}`, note: noteOf(attempt), kind: "attempt", tone, from, to },
  ];
  // Only a step's end is recorded, so each is drawn from the end of the one before.
  let at = from;

  for (const step of job.steps.filter((step) => step.attempt === attempt.number)) {
    spans.push({
      label: step.name,
      kind: "step",
      tone: "good",
      from: at,
      to: Date.parse(step.finished_at),
    });
    at = Date.parse(step.finished_at);
  }
  if (job.step && attempt === job.attempts.at(-1))
    spans.push({ label: job.step, kind: "step", tone, from: at, to });
  return spans;
}

function spansOf(job: WholeJob, attempts: Attempt[]): Span[] {
  const spans: Span[] = [];
  const isWhole = attempts.length === job.attempts.length;
  let at = Date.parse((isWhole ? undefined : attempts[0]?.started_at) ?? job.created_at);
  const wait = (label: string, to: number): void => {
    spans.push({ label, kind: "wait", tone: "plain", from: at, to: Math.max(to, at) });
  };

  for (const attempt of attempts) {
    if (Date.parse(attempt.started_at) > at) wait("Waited", Date.parse(attempt.started_at));
    spans.push(...spansOfAttempt(job, attempt));
    at = Date.parse(attempt.finished_at ?? attempt.started_at);
  }
  if (!job.finished_at && job.state !== "running") wait("Waiting", Date.now());
  else if (job.finished_at && attempts.length === 0) wait("Waited", Date.parse(job.finished_at));
  return spans;
}

/**
 * Where each time falls, from 0 to 1.  A wait is drawn no longer than a third of all the attempts,
 * or a night's wait for an approval would leave nothing of them to see.
 */
function scaleOf(spans: Span[]): (time: number) => number {
  const length = (span: Span): number => Math.max(span.to - span.from, 0);
  const sum = (parts: number[]): number => parts.reduce((a, b) => a + b, 0);
  const longestWait = Math.max(
    sum(spans.filter(({ kind }) => kind === "attempt").map(length)) / 3,
    1,
  );
  const parts = spans.filter((span) => span.kind !== "step" && length(span) > 0);
  const drawnUntil = (time: number): number =>
    sum(
      parts.map((span) => {
        const drawn = span.kind === "wait" ? Math.min(length(span), longestWait) : length(span);

        return drawn * Math.min(Math.max((time - span.from) / length(span), 0), 1);
      }),
    );
  const whole = drawnUntil(Infinity) || 1;

  return (time) => drawnUntil(time) / whole;
}

export function Timeline({ job }: { job: WholeJob }): JSX.Element {
  const attempts = job.attempts.slice(-ATTEMPTS_SHOWN);
  const spans = spansOf(job, attempts);
  const start = Math.min(...spans.map((span) => span.from));
  const scale = scaleOf(spans);
  const percent = (time: number): string => `${100 * scale(time)}%`;
  const part =
    attempts.length < job.attempts.length ? `The last ${ATTEMPTS_SHOWN} attempts, from` : "From";

  return (
    <Card
      title="Timeline"
      aside={
        <span class="muted">
          {part} {moment(start)}
        </span>
      }
    >
      <ol class="timeline">
        {spans.map((span, i) => (
          <li key={i} class={`${span.kind} ${span.tone}`}>
            <span class="cut" title={span.label}>
              {span.label}
            </span>
            <span class="track">
              <span
                style={{
                  left: percent(span.from),
                  width: `calc(${percent(span.to)} - ${percent(span.from)})`,
                }}
              />
            </span>
            <span class="number muted">{duration(Math.max(span.to - span.from, 0))}</span>
            {span.note && (
              <span class="note muted cut" title={span.note}>
                {span.note}
              </span>
            )}
          </li>
        ))}
      </ol>
    </Card>
  );
}
