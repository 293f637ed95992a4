import type { JSX } from "preact";
import { session } from "../api";
import { bytes, commandOf, duration, moment, plural, withoutAdvice } from "../format";
import { SELDOM, useCall, useLive } from "../live";
import * as operate from "../operations";
import { findJobs } from "../pages";
import { Action } from "../parts/action";
import { advise } from "../parts/advice";
import { Badge, Card, Facts, Heading, JobLink, Loaded, Notice, Progress } from "../parts/basics";
import { go, href, jobHref, type Route } from "../route";
import type { Job, Outline, WholeJob } from "../types";
import { OutputCard } from "./output";
import { Timeline } from "./timeline";

const CHILDREN_SHOWN = 20;
const CODE_SHOWN = 100_000;

function Buttons({ job }: { job: Job }): JSX.Element {
  const ids = [job.id];
  const isHeld = job.suspended?.kind === "hold";

  if (job.finished_at)
    return (
      <>
        <Action run={() => operate.confirm(operate.DELETE, 1, { ids }, () => go(href("jobs")))}>
          Delete
        </Action>
        {job.state !== "completed" && (
          <Action class="primary" run={() => operate.retry(ids)}>
            Retry
          </Action>
        )}
      </>
    );
  return (
    <>
      <Action
        class={job.suspended?.kind === "await" ? "primary" : ""}
        run={() => operate.sendEvent(job)}
      >
        Send an event
      </Action>
      {job.gate ? (
        <>
          <Action run={() => operate.answerGate(job, "reject")}>Reject</Action>
          <Action class="primary" run={() => operate.answerGate(job, "approve")}>
            Approve
          </Action>
        </>
      ) : (
        <Action run={() => operate.cancel(ids)}>Cancel</Action>
      )}
      {job.state === "delayed" && <Action run={() => operate.startNow(job.id)}>Start now</Action>}
      {isHeld && (
        <Action class="primary" run={() => operate.retry(ids)}>
          Retry
        </Action>
      )}
    </>
  );
}

function Why({ job }: { job: Job }): JSX.Element | null {
  const { data } = useCall("why", { id: job.id });

  if (!data || data.reason === "running" || data.reason === "finished") return null;

  // The heading has the buttons for what the job itself waits for.
  const isOwn = job.suspended !== null || job.state === "delayed";
  const { text, button } = isOwn
    ? { text: withoutAdvice(data.message), button: null }
    : advise(data.message);

  return (
    <Notice tone={job.state === "paused" || data.reason === "no_worker" ? "warn" : "plain"}>
      <span>{text}</span>
      {button && <div class="buttons">{button}</div>}
    </Notice>
  );
}

function Details({ job }: { job: WholeJob }): JSX.Element {
  const among = (key: string, value: string | undefined) =>
    value && (
      <a key={value} class="word" href={href("jobs", { [key]: value })}>
        {value}
      </a>
    );
  const cpu = job.attempts.reduce((sum, attempt) => sum + (attempt.cpu_ms ?? 0), 0);
  const memory = Math.max(0, ...job.attempts.map((attempt) => attempt.peak_memory ?? 0));

  return (
    <Card title="Details">
      <Facts
        of={{
          Task: among("task", job.task),
          Directory: job.cwd && <span class="mono">{job.cwd}</span>,
          Queue: among("queue", job.queue),
          Group: among("group", job.group),
          Tags: job.tags.length > 0 && job.tags.map((tag) => among("tag", tag)),
          Parent: job.parent && <JobLink id={job.parent} />,
          Lock: job.lock,
          Priority: job.priority,
          Attempts: `${job.attempts_made} of ${job.max_attempts} used`,
          Timeout: job.timeout_ms && duration(job.timeout_ms),
          "CPU time": memory && duration(cpu),
          "Peak memory": memory && bytes(memory),
          Submitted: moment(job.created_at) + (job.user ? ` by ${job.user}` : ""),
          "Runs as": job.run_as,
          Finished: job.finished_at && moment(job.finished_at),
          History: !session.value?.bounded && (
            <a class="word" href={href("audit", { job: job.id })}>
              Audit log
            </a>
          ),
        }}
      />
    </Card>
  );
}

function json(value: unknown): string | undefined {
  return value === null ? undefined : JSON.stringify(value, null, 2);
}

function Code({ title, text }: { title: string; text?: string }): JSX.Element | null {
  if (!text) return null;
  return (
    <Card title={title}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre class="code" tabIndex={0}>
        {text.slice(0, CODE_SHOWN)}
      </pre>
      {text.length > CODE_SHOWN && (
        <footer>This is the start. To see all, use droverctl get.</footer>
      )}
    </Card>
  );
}

function Related({
  title,
  jobs,
  all,
}: {
  title: string;
  jobs?: Outline[];
  all?: string;
}): JSX.Element | null {
  if (!jobs?.length) return null;
  return (
    <Card
      title={title}
      aside={
        all && (
          <a class="word" href={all}>
            See all
          </a>
        )
      }
    >
      <ul class="rows">
        {jobs.map((job) => (
          <li key={job.id}>
            <a class="line" href={jobHref(job.id)}>
              <span class="id">#{job.id}</span> <span class="name cut">{job.name}</span>
            </a>
            <Badge state={job.state} />
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Relations({ job }: { job: Job }): JSX.Element {
  const { id } = job;
  const pace = job.finished_at ? { every: SELDOM } : {};
  const { data } = useCall("dependencies", { id }, pace);
  const children = useLive(
    "children",
    (signal) => findJobs({ parent: id }, CHILDREN_SHOWN, signal),
    pace,
  );

  return (
    <>
      <Related title="Children" jobs={children.data?.jobs} all={href("jobs", { parent: id })} />
      <Related title="Runs after" jobs={data?.after} />
      <Related title="Waiting for this job" jobs={data?.dependents} />
    </>
  );
}

function Whole({ job }: { job: WholeJob }): JSX.Element {
  const isRunning = job.state === "running";

  return (
    <>
      {!job.finished_at && !isRunning && <Why key={job.state} job={job} />}
      {job.error && !isRunning && (
        <Notice tone={job.state === "cancelled" ? "plain" : "bad"}>
          <span>
            {job.state === "dead" && (
              <strong>Dead after {plural(job.attempts.length, "attempt")}: </strong>
            )}
            {job.error}
          </span>
        </Notice>
      )}
      {job.warning && <Notice tone="warn">{job.warning}</Notice>}
      {job.progress && job.state !== "completed" && (
        <Notice tone="busy">
          <Progress of={job.progress} />
        </Notice>
      )}
      <div class="columns">
        <div>
          <Timeline job={job} />
          <OutputCard job={job} />
          <Code title="Result" text={json(job.result)} />
          <Code title={job.url ? "Request" : "Command"} text={commandOf(job)} />
        </div>
        <div>
          <Details job={job} />
          <Code title="Params" text={json(job.params)} />
          <Relations job={job} />
        </div>
      </div>
    </>
  );
}

export function JobScreen({ query }: Route): JSX.Element {
  const id = Number(query.get("id"));
  const live = useCall("get", { id }, { steady: true });
  const job = live.data;

  return (
    <>
      <Heading
        title={job?.name ?? `Job #${id}`}
        up={["Jobs", href("jobs")]}
        beside={
          job && (
            <>
              <span class="id">#{id}</span>
              <Badge state={job.state} />
            </>
          )
        }
      >
        {job && <Buttons job={job} />}
      </Heading>
      <Loaded live={live}>{(job) => <Whole job={job} />}</Loaded>
    </>
  );
}
