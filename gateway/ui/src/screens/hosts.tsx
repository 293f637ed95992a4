import type { JSX } from "preact";
import { number, plural } from "../format";
import { OFTEN, status, useCall } from "../live";
import {
  Badge,
  Card,
  Empty,
  Heading,
  JobLink,
  Loaded,
  None,
  ProcessBadge,
  Time,
} from "../parts/basics";
import { Table } from "../parts/table";
import { jobHref } from "../route";
import { useShared } from "../shared";
import type { Host, Lock, Status } from "../types";

interface Worker
  extends Partial<Host["workers"][number]>,
    Partial<Omit<Status["workers"][number], "pool" | "pid">> {
  host: string;
}

/** This host's status adds the state of each worker, and those that are not up. */
function workersOf({ host, this_host, workers }: Host, own: Status["workers"]): Worker[] {
  if (!this_host) return workers.map((worker) => ({ host, ...worker }));
  return [
    ...workers.map((worker) => ({
      host,
      ...own.find(({ pid }) => pid && pid === worker.pid),
      ...worker,
    })),
    ...own
      .filter(({ pid }) => !pid || !workers.some((worker) => worker.pid === pid))
      .map((worker) => ({ host, ...worker })),
  ];
}

function servedBy({ queues, tasks, last_error }: Worker): string {
  if (!queues || !tasks) return last_error ?? "";
  return [
    queues.join(", ") || "All queues",
    tasks.filter((task) => !task.startsWith("schedule:")).join(", "),
  ]
    .filter(Boolean)
    .join(" · ");
}

function slotsOf({ slots, running_jobs }: Worker): JSX.Element | string {
  if (slots === undefined) return <None />;
  return running_jobs === undefined
    ? number(slots)
    : `${number(running_jobs)} of ${number(slots)} busy`;
}

function Workers({ workers }: { workers: Worker[] }): JSX.Element {
  if (workers.length === 0)
    return (
      <Empty title="No workers" example="drover-workerd">
        Jobs wait until one connects. Start one on any host.
      </Empty>
    );
  return (
    <Table
      rows={workers}
      keyOf={(_, i) => i}
      columns={[
        { title: "Pool", class: "lead name", cell: (w) => w.pool ?? "External" },
        { title: "State", cell: (w) => <ProcessBadge state={w.state ?? "running"} /> },
        {
          title: "Serves",
          class: "fill wide muted",
          cell: (w) => <span title={servedBy(w)}>{servedBy(w)}</span>,
        },
        { title: "Host", class: "wide muted short", cell: (w) => w.host },
        { title: "Pid", class: "number wide muted", cell: (w) => w.pid ?? <None /> },
        { title: "Crashes", class: "number wide", cell: (w) => w.crash_count || <None /> },
        { title: "Slots", class: "number", cell: slotsOf },
      ]}
    />
  );
}

function HostTable({ hosts }: { hosts: Host[] }): JSX.Element {
  return (
    <Table
      rows={hosts}
      keyOf={({ node }) => node}
      columns={[
        { title: "Host", class: "lead name", cell: ({ host }) => host },
        { title: "State", cell: ({ alive }) => <Badge state={alive ? "up" : "absent"} /> },
        {
          title: "Note",
          head: "",
          class: "fill wide muted",
          cell: (h) => h.this_host && "Serves this page",
        },
        { title: "Version", class: "wide muted", cell: ({ version }) => version },
        { title: "Workers", class: "number", cell: ({ workers }) => number(workers.length) },
        {
          title: "Last heard",
          class: "number muted",
          cell: (h) => (h.this_host ? "just now" : <Time at={h.heartbeat_at} />),
        },
      ]}
    />
  );
}

function Locks({ locks }: { locks: Lock[] }): JSX.Element {
  if (locks.length === 0)
    return (
      <p class="nothing">
        No lock is held. Jobs that are submitted with the same <code>--lock</code> take turns.
      </p>
    );
  return (
    <Table
      rows={locks}
      keyOf={({ lock }) => lock}
      columns={[
        { title: "Lock", class: "fill name", cell: ({ lock }) => <span title={lock}>{lock}</span> },
        {
          title: "Holder",
          class: "short",
          cell: ({ holder }) => (
            <a href={jobHref(holder.id)}>
              <span class="id">#{holder.id}</span> {holder.name}
            </a>
          ),
        },
        { title: "State", class: "wide", cell: ({ holder }) => <Badge state={holder.state} /> },
        {
          title: "Since",
          class: "number wide muted",
          cell: ({ holder }) => <Time at={holder.since} />,
        },
        {
          title: "Next",
          class: "number wide",
          cell: ({ waiters: [id] }) => (id ? <JobLink id={id} /> : <None />),
        },
        {
          title: "Waiting",
          class: "number",
          cell: ({ waiting }) => (waiting ? number(waiting) : <None />),
        },
      ]}
    />
  );
}

export function Hosts(): JSX.Element {
  const own = useShared(status)?.workers ?? [];
  const hosts = useCall("hosts", {}, { every: 2 * OFTEN });
  const locks = useCall("locks", {}, { every: 2 * OFTEN });

  return (
    <>
      <Heading title="Hosts, workers and locks" />
      <Card title="Hosts">
        <Loaded live={hosts}>{({ hosts }) => <HostTable hosts={hosts} />}</Loaded>
      </Card>
      <Card title="Workers">
        <Loaded live={hosts}>
          {({ hosts }) => <Workers workers={hosts.flatMap((host) => workersOf(host, own))} />}
        </Loaded>
      </Card>
      <Card title="Locks">
        <Loaded live={locks}>{({ locks }) => <Locks locks={locks} />}</Loaded>
        {!!locks.data?.omitted && (
          <footer>{plural(locks.data.omitted, "more lock")}, with fewer waiting</footer>
        )}
      </Card>
    </>
  );
}
