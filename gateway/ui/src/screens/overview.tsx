import type { JSX } from "preact";
import { duration, number, shortNumber } from "../format";
import { SELDOM, useCall } from "../live";
import { submitTask } from "../operations";
import { Action } from "../parts/action";
import { Choices, Heading, Loaded } from "../parts/basics";
import { Chart } from "../parts/chart";
import { hrefWith, type Route } from "../route";
import type { Step } from "../types";
import { Attention } from "./attention";
import { Queues } from "./queues";

const PERIODS = { hour: "Hour", day: "Day", week: "Week" };

function Charts({ steps }: { steps: Step[] }): JSX.Element {
  const sum = (of: (step: Step) => number): number => steps.reduce((n, step) => n + of(step), 0);
  const attempts = sum((step) => step.attempts);
  const wait = sum((step) => step.avg_wait_ms * step.attempts) / attempts;

  return (
    <div class="charts">
      <Chart
        title="Jobs completed"
        tone="good"
        kind="count"
        format={shortNumber}
        summary={number(sum((step) => step.succeeded))}
        points={steps.map((step) => [step.at, step.succeeded])}
      />
      <Chart
        title="Failed attempts"
        tone="bad"
        kind="count"
        format={shortNumber}
        summary={number(sum((step) => step.failed))}
        points={steps.map((step) => [step.at, step.failed])}
      />
      <Chart
        title="Average wait"
        tone="busy"
        kind="duration"
        format={duration}
        summary={attempts ? duration(wait) : "–"}
        points={steps.map((step) => [step.at, step.attempts ? step.avg_wait_ms : null])}
      />
    </div>
  );
}

export function Overview({ query }: Route): JSX.Element {
  const period = query.get("period") ?? "hour";
  const history = useCall("history", { period }, { every: SELDOM });

  return (
    <>
      <Heading title="Overview">
        <Action run={submitTask}>Submit a task</Action>
      </Heading>
      <Attention />
      <section class="activity" aria-label="Activity">
        <header>
          <h2>The last {period}</h2>
          <Choices
            label="Period"
            of={Object.entries(PERIODS).map(([key, label]) => [
              label,
              hrefWith({ period: key }),
              key === period,
            ])}
          />
        </header>
        <Loaded live={history}>{({ steps }) => <Charts steps={steps} />}</Loaded>
      </section>
      <Queues />
    </>
  );
}
