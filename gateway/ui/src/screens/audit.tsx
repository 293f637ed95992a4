import type { JSX } from "preact";
import { call } from "../api";
import { fullTime, moment } from "../format";
import { OFTEN, useLive } from "../live";
import { Choices, Empty, Heading, JobLink, Loaded, None } from "../parts/basics";
import { valuesOf } from "../parts/dialog";
import { Table } from "../parts/table";
import { go, hrefWith, type Route } from "../route";
import type { AuditEvent, Keys, Results } from "../types";
import { Chip } from "./filters";

const PAGE = 100;
const STREAMS = {
  "": "All",
  supervisor: "Supervisor",
  jobs: "Jobs",
  backpressure: "Backpressure",
  "shell-jobs": "Shell jobs",
};
/** These have a column, or are the same on nearly every line. */
const OMITTED = ["ts", "event", "host", "supervisor_pid", "user", "job_id", "uid", "login_uid"];

async function findEvents(keys: Keys, signal: AbortSignal): Promise<Results["audit"]> {
  const events: AuditEvent[] = [];
  let next = keys.cursor as string | null;

  do {
    const page = await call(
      "audit",
      { ...keys, cursor: next, limit: PAGE - events.length },
      signal,
    );

    events.push(...page.events);
    next = page.next;
  } while (next && events.length < PAGE);
  return { events, next };
}

function Details({ line }: AuditEvent): JSX.Element {
  const shown = Object.entries(line).filter(
    ([key, value]) => value !== null && !OMITTED.includes(key),
  );

  return (
    <>
      <span class="name">{line.event}</span>
      {line.job_id && (
        <>
          {" "}
          <JobLink id={line.job_id} />
        </>
      )}
      {shown.map(([key, value]) => (
        <span key={key} class="pair">
          {" "}
          <span class="muted">{key}=</span>
          {typeof value === "string" ? value : JSON.stringify(value)}
        </span>
      ))}
    </>
  );
}

function Events({ page, query }: { page: Results["audit"]; query: URLSearchParams }): JSX.Element {
  if (page.events.length === 0)
    return (
      <Empty title="No event matches">
        The log has what happened on this host. Remove a filter to see more of it.
      </Empty>
    );
  return (
    <>
      <Table
        rows={page.events}
        keyOf={(_, i) => i}
        columns={[
          {
            title: "When",
            class: "when muted",
            cell: ({ line }) => <time title={fullTime(line.ts)}>{moment(line.ts)}</time>,
          },
          { title: "Who", class: "wide short", cell: ({ line }) => line.user ?? <None /> },
          { title: "Event", class: "fill wraps", cell: (event) => <Details {...event} /> },
        ]}
      />
      {(page.next || query.has("cursor")) && (
        <footer>
          {query.has("cursor") && (
            <a class="button" href={hrefWith({ cursor: "" })}>
              Newest
            </a>
          )}
          {page.next && (
            <a class="button" href={hrefWith({ cursor: page.next })}>
              Older
            </a>
          )}
        </footer>
      )}
    </>
  );
}

export function Audit({ query }: Route): JSX.Element {
  const [stream, text, job, cursor] = ["stream", "text", "job", "cursor"].map((key) =>
    query.get(key),
  );
  const keys = { stream, text, job: Number(job) || null, cursor };
  const live = useLive(JSON.stringify(keys), (signal) => findEvents(keys, signal), {
    every: 2 * OFTEN,
  });
  const change = (key: string, value = ""): string => hrefWith({ [key]: value, cursor: "" });

  return (
    <>
      <Heading title="Audit log" />
      <div class="card">
        <header>
          <form
            class="filters"
            onSubmit={(event) => {
              go(change("text", valuesOf(event).text?.trim()));
              event.currentTarget.reset();
            }}
          >
            <div class="joined">
              <input
                name="text"
                aria-label="Search"
                placeholder="A user, an event, a name"
                autocomplete="off"
                spellcheck={false}
              />
              <button type="submit">Search</button>
            </div>
            {text && <Chip label="Text" value={text} without={change("text")} />}
            {job && <Chip label="Job" value={job} without={change("job")} />}
          </form>
          <Choices
            label="Stream"
            of={Object.entries(STREAMS).map(([key, label]) => [
              label,
              change("stream", key),
              key === (stream ?? ""),
            ])}
          />
        </header>
        <Loaded live={live}>{(page) => <Events page={page} query={query} />}</Loaded>
      </div>
    </>
  );
}
