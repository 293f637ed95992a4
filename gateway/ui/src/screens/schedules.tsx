import type { JSX } from "preact";
import { call, mayOperate } from "../api";
import { commandOf, dateAndMinute, duration, inWords, moment, plural, sentence } from "../format";
import { OFTEN, useCall, useLive } from "../live";
import { pauseSchedule, resumeSchedule, runSchedule } from "../operations";
import { allSchedules } from "../pages";
import { Action } from "../parts/action";
import {
  Badge,
  Card,
  Empty,
  Facts,
  Heading,
  JobLink,
  Loaded,
  None,
  Notice,
  Time,
  toneOf,
} from "../parts/basics";
import { Chart } from "../parts/chart";
import { Table } from "../parts/table";
import { href, type Route } from "../route";
import type { Run, Schedule } from "../types";

const STRIP = 20;
const RUNS = 60;
const EXAMPLE = "droverctl schedule set nightly '30 2 * * *' --task backup";

function stateOf({ error, paused, late }: Schedule): string {
  return error ? "broken" : paused ? "paused" : late ? "late" : "active";
}

function outcomeOf(run: Run): string {
  return run.outcome ?? run.state ?? "unknown";
}

/** The oldest is on the left.  A run that failed is taller, so colour is not the only sign. */
function Strip({ runs }: { runs: Run[] }): JSX.Element {
  const failed = runs.filter((run) => toneOf(outcomeOf(run)) === "bad").length;

  return (
    <span
      class="strip"
      role="img"
      aria-label={`${plural(runs.length, "recent run")}, ${failed} failed`}
    >
      {Array.from({ length: STRIP }, (_, i) => runs[STRIP - 1 - i]).map((run, i) => (
        <span
          key={i}
          class={run ? toneOf(outcomeOf(run)) : "none"}
          title={run && `${moment(run.tick)}: ${outcomeOf(run)}`}
        />
      ))}
    </span>
  );
}

function Buttons({ schedule: { name, paused } }: { schedule: Schedule }): JSX.Element {
  return (
    <div class="buttons">
      <Action run={() => runSchedule(name)}>Run now</Action>
      <Action class="toggle" run={() => (paused ? resumeSchedule : pauseSchedule)(name)}>
        {paused ? "Resume" : "Pause"}
      </Action>
    </div>
  );
}

function Name({ schedule }: { schedule: Schedule }): JSX.Element {
  const { name, expr, tz } = schedule;

  return (
    <>
      <div class="line">
        <a class="name cut" href={href("schedule", { name })}>
          {name}
        </a>
        {stateOf(schedule) !== "active" && <Badge state={stateOf(schedule)} />}
      </div>
      <div class="muted cut" title={`${expr} (${tz})`}>
        {inWords(expr)}
        {!/^@(every|reboot)/.test(expr) && ` (${tz})`}
      </div>
    </>
  );
}

export function Schedules(): JSX.Element {
  const live = useLive("schedules", (signal) => allSchedules(STRIP, signal), { every: 2 * OFTEN });

  return (
    <>
      <Heading title="Schedules" />
      <div class="card">
        <Loaded live={live}>
          {(schedules) =>
            schedules.length === 0 ? (
              <Empty title="No schedules yet" example={EXAMPLE}>
                Set one, or bring in a crontab with <code>droverctl schedule import</code>.
              </Empty>
            ) : (
              <Table
                rows={schedules}
                keyOf={({ name }) => name}
                columns={[
                  { title: "Schedule", class: "fill", cell: (s) => <Name schedule={s} /> },
                  { title: "Recent runs", cell: (s) => <Strip runs={s.runs ?? []} /> },
                  {
                    title: "Last success",
                    class: "number wide muted",
                    cell: (s) => <Time at={s.last_success_at} />,
                  },
                  { title: "Next", class: "number wide", cell: (s) => <Time at={s.next_at} /> },
                  mayOperate() && {
                    title: "Actions",
                    head: "",
                    class: "actions wide",
                    cell: (s) => <Buttons schedule={s} />,
                  },
                ]}
              />
            )
          }
        </Loaded>
      </div>
    </>
  );
}

/** "schedule.next" knows nothing of this schedule's jitter, nor of the value that it has for A~B. */
async function nextTimes({ expr, tz, next_at, jitter_delay_ms }: Schedule): Promise<string[]> {
  if (!next_at || expr.includes("~")) return next_at ? [next_at] : [];

  const shift = (time: string, ms: number): string => new Date(Date.parse(time) + ms).toISOString();
  const later = await call("schedule.next", {
    expr,
    tz,
    from: shift(next_at, -jitter_delay_ms),
    count: 4,
  });

  return [next_at, ...later.map((time) => shift(time, jitter_delay_ms))];
}

function NextTimes({ schedule }: { schedule: Schedule }): JSX.Element {
  const live = useLive(`${schedule.expr} ${schedule.next_at}`, () => nextTimes(schedule), {
    unless: true,
  });

  return (
    <Card title="Next times" aside={<span class="muted">In your time zone</span>}>
      <Loaded live={live}>
        {(times) =>
          times.length === 0 ? (
            <p class="nothing">
              {schedule.paused ? "None until it is resumed." : "None is planned."}
            </p>
          ) : (
            <ul class="rows">
              {times.map((time) => (
                <li key={time}>
                  {dateAndMinute(time)}
                  <span class="muted">
                    <Time at={time} />
                  </span>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function Durations({ runs }: { runs: Run[] }): JSX.Element | null {
  const timed = runs
    .filter((run) => run.duration_ms !== null)
    .sort((a, b) => a.tick.localeCompare(b.tick));
  const sorted = timed.map((run) => run.duration_ms ?? 0).sort((a, b) => a - b);

  if (timed.length < 2) return null;
  return (
    <Chart
      title="Median duration"
      tone="busy"
      kind="duration"
      format={duration}
      summary={duration(sorted[sorted.length >> 1] ?? 0)}
      points={timed.map((run) => [run.tick, run.duration_ms])}
    />
  );
}

function noteOf(run: Run): string {
  if (run.skipped) return `${plural(run.skipped, "tick")}: ${run.reason}`;
  return [run.exit_code && `exit code ${run.exit_code}`, run.trigger === "manual" && "by hand"]
    .filter(Boolean)
    .join(" · ");
}

function Runs({ runs }: { runs: Run[] }): JSX.Element {
  return (
    <>
      <Durations runs={runs} />
      <Card title="Runs" aside={<Strip runs={runs.slice(0, STRIP)} />}>
        {runs.length === 0 ? (
          <p class="nothing">It has not run yet.</p>
        ) : (
          <Table
            rows={runs}
            keyOf={(run) => `${run.tick} ${run.job_id}`}
            columns={[
              { title: "When", cell: (run) => moment(run.tick) },
              { title: "Outcome", cell: (run) => <Badge state={outcomeOf(run)} /> },
              { title: "Note", head: "", class: "fill wide wraps muted", cell: noteOf },
              {
                title: "Took",
                class: "number muted",
                cell: (run) => (run.duration_ms === null ? <None /> : duration(run.duration_ms)),
              },
              {
                title: "Job",
                class: "number",
                cell: (run) => (run.job_id ? <JobLink id={run.job_id} /> : <None />),
              },
            ]}
          />
        )}
      </Card>
    </>
  );
}

function Details({ schedule: s }: { schedule: Schedule }): JSX.Element {
  const command = s.command ?? (s.job && commandOf(s.job));

  return (
    <Card title="Details">
      <Facts
        of={{
          When: inWords(s.expr),
          Expression: <span class="mono">{s.expr}</span>,
          Zone: s.tz,
          Jitter: s.jitter_delay_ms && duration(s.jitter_delay_ms),
          Task: !command && s.job?.task,
          Runs: command && <span class="mono">{command}</span>,
          Queue: s.job?.queue,
          Overlap: s.overlap,
          "Catch up": s.catch_up,
          Expects: s.expect_success_ms && `A success every ${duration(s.expect_success_ms)}`,
          "Last success": <Time at={s.last_success_at} />,
          File: s.declared[0] && `${s.declared[0].file} on ${s.declared[0].host}`,
        }}
      />
    </Card>
  );
}

export function ScheduleScreen({ query }: Route): JSX.Element {
  const name = query.get("name") ?? "";
  const live = useCall("schedule.get", { name });
  const runs = useCall("schedule.runs", { name, limit: RUNS });

  return (
    <>
      <Heading
        title={name}
        up={["Schedules", href("schedules")]}
        beside={live.data && <Badge state={stateOf(live.data)} />}
      >
        {live.data && <Buttons schedule={live.data} />}
      </Heading>
      <Loaded live={live}>
        {(schedule) => (
          <>
            {schedule.error && <Notice tone="bad">{sentence(schedule.error)}</Notice>}
            {schedule.late && (
              <Notice tone="bad">
                It has had no success for over {duration(schedule.expect_success_ms)}.
              </Notice>
            )}
            <div class="columns">
              <div>
                <Loaded live={runs}>{({ runs }) => <Runs runs={runs} />}</Loaded>
              </div>
              <div>
                <Details schedule={schedule} />
                <NextTimes schedule={schedule} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
