import type { JSX } from "preact";
import { mayOperate } from "../api";
import { number, relative } from "../format";
import { OFTEN, useCall } from "../live";
import { limitQueue, pauseQueue, resumeQueue } from "../operations";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Loaded, None } from "../parts/basics";
import { type Column, Table } from "../parts/table";
import { href } from "../route";
import type { Queue, State } from "../types";

function countColumn(title: string, states: State[], names = ""): Column<Queue> {
  return {
    title,
    class: `number ${names}`,
    cell({ queue, jobs }) {
      const count = states.reduce((sum, state) => sum + jobs[state], 0);
      const query = new URLSearchParams([
        ["queue", queue],
        ...states.map((state) => ["state", state]),
      ]);

      return count ? <a href={href("jobs", query)}>{number(count)}</a> : <None />;
    },
  };
}

function limitsOf(q: Queue): string {
  return [
    q.max_running && `${q.max_running} at once`,
    q.rate,
    q.group_max_running && `${q.group_max_running} at once in a group`,
    q.group_rate && `${q.group_rate} in a group`,
  ]
    .filter(Boolean)
    .join(", ");
}

function pauseOf(q: Queue): string {
  return [
    q.paused_message,
    q.paused_by && `by ${q.paused_by}`,
    q.paused_until && `resumes ${relative(q.paused_until)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function Name({ queue }: { queue: Queue }): JSX.Element {
  return (
    <div class="line">
      <a class="name cut" href={href("jobs", { queue: queue.queue })}>
        {queue.queue}
      </a>
      {queue.paused && <Badge state="paused" />}
      {queue.paused && (
        <span class="muted cut wide" title={pauseOf(queue)}>
          {pauseOf(queue)}
        </span>
      )}
    </div>
  );
}

function Buttons({ queue }: { queue: Queue }): JSX.Element {
  return (
    <div class="buttons">
      <Action run={() => limitQueue(queue)}>Limits</Action>
      <Action class="toggle" run={() => (queue.paused ? resumeQueue : pauseQueue)(queue.queue)}>
        {queue.paused ? "Resume" : "Pause"}
      </Action>
    </div>
  );
}

export function Queues(): JSX.Element {
  return (
    <Card title="Queues">
      <Loaded live={useCall("queue.list", {}, { every: 2 * OFTEN })}>
        {({ queues }) =>
          queues.length === 0 ? (
            <Empty title="No queues yet" example="droverctl submit noop">
              A queue appears with its first job.
            </Empty>
          ) : (
            <Table
              rows={queues}
              keyOf={(q) => q.queue}
              columns={[
                { title: "Queue", class: "fill", cell: (q) => <Name queue={q} /> },
                { title: "Limits", class: "wide muted", cell: (q) => limitsOf(q) || <None /> },
                countColumn("Running", ["running"]),
                countColumn("Waiting", ["waiting"]),
                countColumn("Held", ["delayed", "blocked", "paused"], "wide"),
                countColumn("Dead", ["dead"], "wide"),
                countColumn("Completed", ["completed"], "wide"),
                mayOperate() && {
                  title: "Actions",
                  head: "",
                  class: "actions",
                  cell: (q) => <Buttons queue={q} />,
                },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
