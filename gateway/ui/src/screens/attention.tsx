// What needs a person, the worst first, each with the button that fixes it.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { duration, number, plural, relative, sentence } from "../format";
import { SELDOM, status, useCall, useLive } from "../live";
import * as operate from "../operations";
import { allSchedules, findJobs } from "../pages";
import { Action } from "../parts/action";
import { advise } from "../parts/advice";
import { Card, Loaded } from "../parts/basics";
import { Icon, type IconName } from "../parts/icon";
import { href, jobHref } from "../route";
import { useShared } from "../shared";
import type { Cause, Job, Results, Schedule, Service } from "../types";
import { isNew, jobsOfCause } from "./failures";
import { isDown, problemOf } from "./services";

const SHOWN_AT_FIRST = 8;
const MOST_OF_A_KIND = 20;
const EVENTS = href("audit", { stream: "supervisor" });

/** For each check of doctor: what to say, and where to look if it has no advice of its own. */
const CHECKS: Record<string, [trouble: string, label: string, place: string]> = {
  supervisor: ["The supervisor has a problem", "See events", EVENTS],
  store: ["The store has a problem", "See events", EVENTS],
  workers: ["Workers have a problem", "See workers", href("hosts")],
  services: ["A service has a problem", "See services", href("services")],
  schedules: ["A schedule has a problem", "See schedules", href("schedules")],
  alerts: ["Alerts have a problem", "See events", EVENTS],
  audit: ["The audit log has a problem", "See events", EVENTS],
  queue_health: ["Jobs are held up", "See jobs", href("jobs", { state: "waiting" })],
};

interface Item {
  key: string;
  tone: "bad" | "warn";
  icon: IconName;
  title: ComponentChildren;
  detail: ComponentChildren;
  buttons: ComponentChildren;
}

function serviceItem(service: Service): Item {
  const { name } = service;

  return {
    key: `service ${name}`,
    tone: "bad",
    icon: "services",
    title: (
      <>
        Service <a href={href("service", { name })}>{name}</a> is down
      </>
    ),
    detail: sentence(problemOf(service)),
    buttons: <Action run={() => operate.startService(name)}>Start</Action>,
  };
}

function scheduleItem({ name, expect_success_ms, last_success_at }: Schedule): Item {
  const last = last_success_at ? `The last was ${relative(last_success_at)}` : "It has had none";

  return {
    key: `schedule ${name}`,
    tone: "bad",
    icon: "schedules",
    title: (
      <>
        Schedule <a href={href("schedule", { name })}>{name}</a> is late
      </>
    ),
    detail: `It should have a success every ${duration(expect_success_ms)}. ${last}.`,
    buttons: <Action run={() => operate.runSchedule(name)}>Run now</Action>,
  };
}

function pausedItem(job: Job): Item {
  const link = (
    <a href={jobHref(job.id)}>
      {job.name} #{job.id}
    </a>
  );
  const item = { key: `job ${job.id}`, tone: "warn", icon: "approval" } as const;

  if (!job.gate)
    return {
      ...item,
      title: <>{link} has failed, and is held</>,
      detail: job.error,
      buttons: <Action run={() => operate.retry([job.id])}>Retry</Action>,
    };
  return {
    ...item,
    title: <>{link} waits for approval</>,
    detail: job.gate.message ?? job.gate.name,
    buttons: (
      <>
        <Action run={() => operate.answerGate(job, "reject")}>Reject</Action>
        <Action run={() => operate.answerGate(job, "approve")}>Approve</Action>
      </>
    ),
  };
}

function causeItem({ cause, count, first_at }: Cause): Item {
  return {
    key: `cause ${cause}`,
    tone: "warn",
    icon: "failures",
    title: (
      <>
        <a href={jobsOfCause(cause)}>{plural(count, "job")}</a> died: {cause}
      </>
    ),
    detail: `A new cause, first seen ${relative(first_at)}`,
    buttons: <Action run={() => operate.retryCause(cause)}>Retry</Action>,
  };
}

/** Whether a finding of doctor is left to another item, which has more to it. */
function isShownOtherwise(line: string): boolean {
  const down = status.value?.services.filter(isDown) ?? [];

  return (
    / has had no success for |for an answer, with |^cannot be checked |^not checked: the store/.test(
      line,
    ) || down.some(({ name }) => line.endsWith(` service start ${name}`))
  );
}

function checkItems({ name, status, message }: Results["doctor"]["checks"][number]): Item[] {
  const lines = message.split("\n").filter((line) => status !== "ok" && !isShownOtherwise(line));

  return lines.map((line, i) => {
    const { text, button } = advise(line);
    const [title, label, place] = CHECKS[name] ?? [`The check ${name}`, "See events", EVENTS];

    return {
      key: `check ${name} ${i}`,
      tone: status === "fail" ? "bad" : "warn",
      icon: "overview",
      title,
      detail: text,
      buttons: button ?? (
        <a class="button" href={place}>
          {label}
        </a>
      ),
    };
  });
}

function Items({ items }: { items: Item[] }): JSX.Element {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? items : items.slice(0, SHOWN_AT_FIRST);

  return (
    <Card title="Needs attention">
      <ul class="attention">
        {shown.map((item) => (
          <li key={item.key} class={item.tone}>
            <span class="sign">
              <Icon name={item.icon} />
            </span>
            <div class="what">
              <strong>{item.title}</strong>
              <div class="muted">{item.detail}</div>
            </div>
            <div class="buttons">{item.buttons}</div>
          </li>
        ))}
      </ul>
      {shown.length < items.length && (
        <footer>
          {number(items.length - shown.length)} more
          <button type="button" onClick={() => setShowsAll(true)}>
            Show all
          </button>
        </footer>
      )}
    </Card>
  );
}

function AllWell(): JSX.Element {
  return (
    <div class="card attention">
      <div class="good">
        <span class="sign">
          <Icon name="check" />
        </span>
        <div class="what">
          <strong>Nothing needs you</strong>
          <div class="muted">
            All checks pass, nothing is down or late, and no job waits for approval.
          </div>
        </div>
      </div>
    </div>
  );
}

export function Attention(): JSX.Element {
  const now = useShared(status);
  const doctor = useCall("doctor", {}, { every: SELDOM });
  const schedules = useLive("schedules", (signal) => allSchedules(0, signal), { every: SELDOM });
  const failures = useCall("failures", {}, { unless: now?.jobs?.dead });
  const paused = useLive(
    "paused",
    (signal) => findJobs({ state: ["paused"] }, MOST_OF_A_KIND, signal),
    { unless: now?.jobs?.paused },
  );
  const items = [
    ...(now?.services.filter(isDown).map(serviceItem) ?? []),
    ...(schedules.data?.filter((schedule) => schedule.late).map(scheduleItem) ?? []),
    ...(paused.data?.jobs.map(pausedItem) ?? []),
    ...(failures.data?.failures.filter(isNew).slice(0, MOST_OF_A_KIND).map(causeItem) ?? []),
    ...(doctor.data?.checks.flatMap(checkItems) ?? []),
  ].sort((a, b) => a.tone.localeCompare(b.tone));
  const sources = [doctor, schedules, failures, paused];

  // All is well only if everything has been looked at.
  if (items.length > 0) return <Items items={items} />;
  return (
    <Loaded
      live={{
        data: now && sources.every(({ data, error }) => data && !error) ? true : undefined,
        error: sources.find(({ error }) => error)?.error,
      }}
    >
      {AllWell}
    </Loaded>
  );
}
