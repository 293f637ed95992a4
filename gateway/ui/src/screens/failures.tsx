import type { JSX } from "preact";
import { mayOperate } from "../api";
import { number, plural } from "../format";
import { status, useCall } from "../live";
import { retryCause } from "../operations";
import { Action } from "../parts/action";
import { Badge, Empty, Heading, JobLink, Loaded, Time } from "../parts/basics";
import { Table } from "../parts/table";
import { href, type Route } from "../route";
import { useShared } from "../shared";
import type { Cause } from "../types";
import { Filters, filterOf } from "./filters";

const NEW_FOR = 24 * 3_600_000;

export function isNew(cause: Cause): boolean {
  return Date.now() - Date.parse(cause.first_at) < NEW_FOR;
}

export function jobsOfCause(cause: string, query = new URLSearchParams()): string {
  const narrowed = new URLSearchParams(query);

  narrowed.set("state", "dead");
  narrowed.set("cause", cause);
  return href("jobs", narrowed);
}

function Causes({ causes, query }: { causes: Cause[]; query: URLSearchParams }): JSX.Element {
  return (
    <Table
      rows={causes}
      keyOf={({ cause }) => cause}
      columns={[
        { title: "Jobs", class: "number name", cell: ({ count }) => number(count) },
        {
          title: "Cause",
          class: "fill wraps",
          cell: (cause) => (
            <>
              <a class="mono" href={jobsOfCause(cause.cause, query)}>
                {cause.cause}
              </a>{" "}
              {isNew(cause) && <Badge state="new" tone="warn" />}
            </>
          ),
        },
        { title: "Latest job", class: "wide", cell: ({ ids: [id] }) => id && <JobLink id={id} /> },
        {
          title: "First seen",
          class: "number wide muted",
          cell: ({ first_at }) => <Time at={first_at} />,
        },
        {
          title: "Last seen",
          class: "number wide muted",
          cell: ({ last_at }) => <Time at={last_at} />,
        },
        mayOperate() && {
          title: "Actions",
          head: "",
          class: "actions",
          cell: ({ cause }) => (
            <Action run={() => retryCause(cause, filterOf(query))}>Retry</Action>
          ),
        },
      ]}
    />
  );
}

export function Failures({ query }: Route): JSX.Element {
  const filter = { ...filterOf(query), state: null };
  const live = useCall("failures", filter, { unless: useShared(status)?.jobs?.dead });
  const { total, failures } = live.data ?? {};

  return (
    <>
      <Heading
        title="Failures"
        beside={
          !!total &&
          failures && (
            <span class="muted">
              {plural(total, "dead job")}, {plural(failures.length, "cause")}
            </span>
          )
        }
      />
      <div class="card">
        <header>
          <Filters query={query} />
        </header>
        <Loaded live={live}>
          {({ failures, omitted }) =>
            failures.length === 0 ? (
              <Empty title={query.toString() ? "No dead job matches" : "No dead jobs"}>
                Jobs that run out of attempts are grouped here by cause. Fix the cause, and retry
                them all at once.
              </Empty>
            ) : (
              <>
                <Causes causes={failures} query={query} />
                {omitted > 0 && (
                  <footer>
                    {plural(omitted, "more job")} of rarer causes. A filter brings them out.
                  </footer>
                )}
              </>
            )
          }
        </Loaded>
      </div>
    </>
  );
}
