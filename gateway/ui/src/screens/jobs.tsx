import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { mayOperate } from "../api";
import { commandOf, duration, number, relative, shortNumber } from "../format";
import { status, useLive } from "../live";
import {
  CANCEL,
  confirm,
  confirmMatching,
  DELETE,
  RETRY,
  statesFor,
  submitTask,
} from "../operations";
import { type Found, findJobs } from "../pages";
import { Action } from "../parts/action";
import { Badge, Empty, Heading, Loaded, None, Progress, Time } from "../parts/basics";
import { Table } from "../parts/table";
import { href, hrefWith, jobHref, type Route } from "../route";
import { useShared } from "../shared";
import { type Job, type Keys, STATES } from "../types";
import { Filters, filterOf } from "./filters";

const PAGE = 50;
const CHANGES = [RETRY, CANCEL, DELETE];

const WAITS: Record<string, string> = {
  gate: "Waits for approval:",
  await: "Waits for the event",
  join: "Waits for its children",
  sleep: "Sleeps:",
};

/** The one thing most worth knowing about a job. */
function Summary({ job }: { job: Job }): ComponentChildren {
  const wait = WAITS[job.suspended?.kind ?? ""];

  if (wait) return `${wait} ${job.gate?.message ?? job.suspended?.name}`;
  if (job.state === "blocked")
    return job.lock ? `Needs the lock ${job.lock}` : "Waits for other jobs";
  if (job.state === "running" && job.progress) return <Progress of={job.progress} />;
  if (job.state === "running" && job.step) return `Step ${job.step}`;
  if (job.state === "delayed" && job.run_at)
    return `${job.error ? "Tries again" : "Starts"} ${relative(job.run_at)}`;
  if (job.error) return job.error.slice(0, 300);

  const what = commandOf(job) ?? (job.params === null ? "" : JSON.stringify(job.params));

  return <span class="mono">{what.slice(0, 300)}</span>;
}

function timeTaken(job: Job): ComponentChildren {
  const end = job.state === "running" ? Date.now() : Date.parse(job.finished_at ?? "");
  const ms = end - Date.parse(job.started_at ?? "");

  return Number.isNaN(ms) ? <None /> : duration(Math.max(ms, 0));
}

function States({
  query,
  showsCounts,
}: {
  query: URLSearchParams;
  showsCounts: boolean;
}): JSX.Element {
  const counts = useShared(status)?.jobs;
  const chosen = query.getAll("state");

  return (
    <nav class="states" aria-label="States">
      <a href={hrefWith({ state: [], cursor: "" })} aria-current={chosen.length === 0}>
        All
      </a>
      {STATES.map((state) => {
        const isChosen = chosen.includes(state);
        const others = isChosen ? chosen.filter((other) => other !== state) : [...chosen, state];

        return (
          <a key={state} href={hrefWith({ state: others, cursor: "" })} aria-current={isChosen}>
            {state}
            {showsCounts && !!counts?.[state] && <span>{shortNumber(counts[state])}</span>}
          </a>
        );
      })}
    </nav>
  );
}

/** The buttons act on the selected jobs or, with none selected, on all that match. */
function Changes(props: { selected: Job[]; filter: Keys; onDone: () => void }): JSX.Element {
  const { selected, filter, onDone } = props;

  return (
    <div class="buttons">
      <span class="muted">
        {selected.length ? `${number(selected.length)} selected` : "All that match"}
      </span>
      {CHANGES.map((change) => {
        const ids = selected
          .filter((job) => change.states.includes(job.state))
          .map((job) => job.id);
        const applies = selected.length ? ids.length : statesFor(change, filter).length;
        const run = () =>
          selected.length
            ? confirm(change, ids.length, { ids }, onDone)
            : confirmMatching(change, filter, onDone);

        return (
          applies > 0 && (
            <Action key={change.verb} run={run}>
              {change.verb}
            </Action>
          )
        );
      })}
    </div>
  );
}

function JobTable(props: {
  jobs: Job[];
  selected: Job[];
  select: (jobs: Job[]) => void;
}): JSX.Element {
  const { jobs, selected, select } = props;
  const others = (job: Job): Job[] => selected.filter(({ id }) => id !== job.id);

  return (
    <Table
      rows={jobs}
      keyOf={(job) => job.id}
      columns={[
        mayOperate() && {
          title: "Selected",
          class: "tick",
          head: (
            <input
              type="checkbox"
              aria-label="Select all on this page"
              checked={selected.length === jobs.length}
              indeterminate={selected.length > 0 && selected.length < jobs.length}
              onChange={(event) => select(event.currentTarget.checked ? jobs : [])}
            />
          ),
          cell: (job) => (
            <input
              type="checkbox"
              aria-label={`Select job ${job.id}`}
              checked={others(job).length < selected.length}
              onChange={(event) =>
                select(event.currentTarget.checked ? [...selected, job] : others(job))
              }
            />
          ),
        },
        {
          title: "Job",
          class: "lead",
          cell: (job) => (
            <a class="line" href={jobHref(job.id)}>
              <span class="id">#{job.id}</span> <span class="name cut">{job.name}</span>
            </a>
          ),
        },
        { title: "State", cell: (job) => <Badge state={job.state} /> },
        { title: "Details", class: "fill wide muted", cell: (job) => <Summary job={job} /> },
        { title: "Queue", class: "wide muted short", cell: (job) => job.queue },
        { title: "Took", class: "number wide muted", cell: timeTaken },
        { title: "Submitted", class: "number muted", cell: (job) => <Time at={job.created_at} /> },
      ]}
    />
  );
}

function NoJobs({ isFiltered }: { isFiltered: boolean }): JSX.Element {
  return isFiltered ? (
    <Empty title="No job matches">
      Remove a filter, or <a href={href("jobs")}>see all jobs</a>.
    </Empty>
  ) : (
    <Empty title="No jobs yet" example="droverctl submit noop">
      Submit one from a shell or a program, and it appears here.
    </Empty>
  );
}

function Pages({ found, query }: { found: Found; query: URLSearchParams }): JSX.Element | null {
  if (!found.next && !query.has("cursor")) return null;
  return (
    <footer>
      {query.has("cursor") && (
        <a class="button" href={hrefWith({ cursor: "" })}>
          Newest
        </a>
      )}
      {found.next && (
        <a class="button" href={hrefWith({ cursor: String(found.next) })}>
          Older
        </a>
      )}
    </footer>
  );
}

export function Jobs({ query }: Route): JSX.Element {
  const filter = filterOf(query);
  const keys = { ...filter, cursor: Number(query.get("cursor")) || null };
  const key = JSON.stringify(keys);
  const live = useLive(key, (signal) => findJobs(keys, PAGE, signal));
  // The list stands still during a selection, so that rows do not move from under the pointer.
  const [selection, setSelection] = useState<{ key: string; found?: Found; jobs: Job[] }>();
  const selected = selection?.key === key ? selection.jobs : [];
  const found = selected.length ? selection?.found : live.data;

  return (
    <>
      <Heading title="Jobs">
        <Action class="primary" run={submitTask}>
          Submit a task
        </Action>
      </Heading>
      <States query={query} showsCounts={Object.keys(filter).every((name) => name === "state")} />
      <div class="card">
        <header>
          <Filters query={query} />
          {mayOperate() && !!found?.jobs.length && (
            <Changes selected={selected} filter={filter} onDone={() => setSelection(undefined)} />
          )}
        </header>
        <Loaded live={{ ...live, data: found }}>
          {(found) => (
            <>
              {found.jobs.length === 0 ? (
                <NoJobs isFiltered={query.toString() !== ""} />
              ) : (
                <JobTable
                  jobs={found.jobs}
                  selected={selected}
                  select={(jobs) => setSelection({ key, found, jobs })}
                />
              )}
              <Pages found={found} query={query} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}
