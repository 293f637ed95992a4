import type { JSX } from "preact";
import { call, mayOperate } from "../api";
import { clock, number, sentence } from "../format";
import { useCall, useLive } from "../live";
import { restartService, startService, stopService } from "../operations";
import { Action } from "../parts/action";
import { Card, Empty, Heading, Loaded, None, ProcessBadge, Time } from "../parts/basics";
import { Table } from "../parts/table";
import { endOf, Terminal } from "../parts/terminal";
import { href, type Route } from "../route";
import type { Service } from "../types";

const LINES = 500;
const REPEATED_CRASHES = 3;
const EXAMPLE = "[service web]\ncommand = gunicorn app:app";

export function isDown({ instances }: Service): boolean {
  return instances.some(
    ({ state, crash_count }) =>
      state === "failed" ||
      state === "backoff" ||
      (state === "starting" && crash_count >= REPEATED_CRASHES),
  );
}

export function problemOf({ instances }: Service): string {
  const { error, crash_count = 0 } =
    instances.find(({ error, state }) => error && state !== "stopped") ?? {};

  if (!error) return "";
  return crash_count > 1 ? `${crash_count} crashes in a row; the last time, it ${error}` : error;
}

function crashes(count: number): JSX.Element | string {
  return count ? number(count) : <None />;
}

function Buttons({ service }: { service: Service }): JSX.Element {
  const { name, state, instances } = service;
  const isOff = instances.every((one) => ["stopped", "exited", "failed"].includes(one.state));

  return (
    <div class="buttons">
      {!isOff && <Action run={() => stopService(name)}>Stop</Action>}
      {isOff || state === "backoff" || state === "failed" ? (
        <Action class="toggle" run={() => startService(name)}>
          Start
        </Action>
      ) : (
        <Action class="toggle" run={() => restartService(name)}>
          Restart
        </Action>
      )}
    </div>
  );
}

export function Services(): JSX.Element {
  return (
    <>
      <Heading title="Services" />
      <div class="card">
        <Loaded live={useCall("service.list", {}, { steady: true })}>
          {({ services }) =>
            services.every(({ name }) => name === "drover-gateway") ? (
              <Empty title="No services yet" example={EXAMPLE}>
                Drover keeps programs running. Add one to drover.conf, then run{" "}
                <code>droverctl reload</code>.
              </Empty>
            ) : (
              <Table
                rows={services}
                keyOf={({ name }) => name}
                columns={[
                  {
                    title: "Service",
                    class: "lead",
                    cell: ({ name }) => (
                      <a class="name" href={href("service", { name })}>
                        {name}
                      </a>
                    ),
                  },
                  { title: "State", cell: ({ state }) => <ProcessBadge state={state} /> },
                  {
                    title: "Problem",
                    head: "",
                    class: "fill wide wraps muted",
                    cell: (s) => sentence(problemOf(s)),
                  },
                  {
                    title: "Ready",
                    class: "number",
                    cell: ({ instances }) =>
                      `${instances.filter(({ state }) => state === "running").length} of ${instances.length}`,
                  },
                  {
                    title: "Crashes",
                    class: "number wide",
                    cell: ({ instances }) =>
                      crashes(instances.reduce((sum, one) => sum + one.crash_count, 0)),
                  },
                  {
                    title: "Started",
                    class: "number wide muted",
                    cell: ({ instances }) => <Time at={instances[0]?.started_at} />,
                  },
                  mayOperate() && {
                    title: "Actions",
                    head: "",
                    class: "actions wide",
                    cell: (s) => s.name !== "drover-gateway" && <Buttons service={s} />,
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

interface Log {
  text: string;
  cursor?: string;
}

/** A log that grows faster than it is read is taken up again at its end. */
async function readOn(name: string, signal: AbortSignal, before: Log = { text: "" }): Promise<Log> {
  const { cursor } = before;
  const page = await call(
    "service.logs",
    cursor ? { name, cursor } : { name, lines: LINES },
    signal,
  );

  if (page.more && cursor) return readOn(name, signal);

  const lines = page.lines.map(
    ({ time, instance, text }) =>
      `\x1b[0;2m${clock(time)} [${instance}]\x1b[0m ${text.split("\r").findLast(Boolean) ?? ""}\n`,
  );

  return { text: endOf(before.text + lines.join("")), cursor: page.cursor };
}

function LogCard({ name }: { name: string }): JSX.Element {
  const live = useLive<Log>(name, (signal, before) => readOn(name, signal, before), {
    every: 1000,
    steady: true,
  });

  return (
    <Card title="Log">
      <Loaded live={live}>
        {({ text }) =>
          text ? (
            <Terminal label="Log" text={text} />
          ) : (
            <p class="nothing">It has printed nothing so far.</p>
          )
        }
      </Loaded>
    </Card>
  );
}

export function ServiceScreen({ query }: Route): JSX.Element {
  const name = query.get("name") ?? "";
  const live = useCall("service.list", {}, { steady: true });
  const service = live.data?.services.find((one) => one.name === name);

  return (
    <>
      <Heading
        title={name}
        up={["Services", href("services")]}
        beside={service && <ProcessBadge state={service.state} />}
      >
        {service && name !== "drover-gateway" && <Buttons service={service} />}
      </Heading>
      <Loaded live={live}>
        {() =>
          service && (
            <Card title="Instances">
              <Table
                rows={service.instances}
                keyOf={(one) => one.number}
                columns={[
                  { title: "No.", cell: (one) => one.number },
                  { title: "State", cell: (one) => <ProcessBadge state={one.state} /> },
                  {
                    title: "Problem",
                    head: "",
                    class: "fill wraps muted",
                    cell: (one) => one.error && sentence(one.error),
                  },
                  { title: "Crashes", class: "number", cell: (one) => crashes(one.crash_count) },
                  { title: "Pid", class: "number wide muted", cell: (one) => one.pid ?? <None /> },
                  {
                    title: "Started",
                    class: "number wide muted",
                    cell: (one) => <Time at={one.started_at} />,
                  },
                ]}
              />
            </Card>
          )
        }
      </Loaded>
      <LogCard name={name} />
    </>
  );
}
