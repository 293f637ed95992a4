// What surrounds every screen: the navigation, and word of a supervisor or a store that is away.
import type { FunctionComponent, JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { call, isAway, type Session, signOut } from "./api";
import { sentence, shortNumber } from "./format";
import { onKey, showShortcuts } from "./keyboard";
import { refresh, status, useLive } from "./live";
import { Button, Toast } from "./parts/action";
import { Empty, Heading } from "./parts/basics";
import { Dialog } from "./parts/dialog";
import { Icon } from "./parts/icon";
import { href, type Route, route } from "./route";
import { Audit } from "./screens/audit";
import { Failures } from "./screens/failures";
import { Hosts } from "./screens/hosts";
import { JobScreen } from "./screens/job";
import { Jobs } from "./screens/jobs";
import { Overview } from "./screens/overview";
import { ScheduleScreen, Schedules } from "./screens/schedules";
import { isDown, ServiceScreen, Services } from "./screens/services";
import { SECTIONS, usableSections } from "./sections";
import { useShared } from "./shared";
import type { Status } from "./types";

/** The supervisor answers "status" sooner than this, whatever its store is doing. */
const PATIENCE = 10_000;

const SCREENS = new Map<string, FunctionComponent<Route>>([
  ["", Overview],
  ["jobs", Jobs],
  ["job", JobScreen],
  ["failures", Failures],
  ["schedules", Schedules],
  ["schedule", ScheduleScreen],
  ["services", Services],
  ["service", ServiceScreen],
  ["hosts", Hosts],
  ["audit", Audit],
]);

function NoSuchScreen(): JSX.Element {
  return (
    <>
      <Heading title="Not found" />
      <div class="card">
        <Empty title="There is no such screen">
          Go to the <a href={href("")}>overview</a>.
        </Empty>
      </div>
    </>
  );
}

function Navigation({ screen, now }: { screen: string; now?: Status }): JSX.Element {
  const problems: Record<string, number | undefined> = {
    failures: now?.jobs?.dead,
    services: now?.services.filter(isDown).length,
  };

  return (
    <nav aria-label="Sections">
      {usableSections().map((section) => (
        <a
          key={section.screen}
          href={href(section.screen)}
          aria-current={screen === section.screen || screen === section.item ? "page" : undefined}
        >
          <Icon name={section.icon} />
          {section.title}
          {!!problems[section.screen] && (
            <span class="count">{shortNumber(problems[section.screen] ?? 0)}</span>
          )}
        </a>
      ))}
    </nav>
  );
}

function outageOf(now: Status | undefined, error: unknown): [string, string] | undefined {
  if (isAway(error))
    return [
      "The supervisor is away.",
      "What you see may be out of date. This page carries on when it is back.",
    ];
  if (now && !now.store.ok)
    return [
      "The store is away.",
      `No job can start or be changed. ${sentence(now.store.error ?? "")}`,
    ];
  if (now?.stopping) return ["The supervisor is stopping.", "No more jobs will start."];
  return undefined;
}

export function Frame({ session }: { session: Session }): JSX.Element {
  const here = useShared(route);
  const main = useRef<HTMLElement>(null);
  const { data: now, error } = useLive(
    "status",
    () => call("status", {}, AbortSignal.timeout(PATIENCE)),
    { steady: true },
  );
  const outage = outageOf(now, error);
  const hadOutage = useRef(false);
  const screen = here.screen || (session.bounded ? "jobs" : "");
  const Screen = SCREENS.get(screen) ?? NoSuchScreen;
  const item = SECTIONS.some(({ item }) => item === screen)
    ? (here.query.get("id") ?? here.query.get("name"))
    : "";
  const place = `${screen} ${item}`;

  useLayoutEffect(() => status.set(now), [now]);
  useEffect(() => {
    if (hadOutage.current && !outage) refresh();
    hadOutage.current = !!outage;
  }, [!outage]);
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  useLayoutEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  return (
    <div class="frame">
      <header class="side">
        <div class="brand">
          <img src="icon.svg" alt="" />
          <div class="cut">
            <strong>Drover</strong>
            <div class="muted cut">{now?.host ?? location.host}</div>
          </div>
        </div>
        <Navigation screen={screen} now={now} />
        <div class="account">
          <div class="muted cut wide" title={session.name}>
            {session.role === "read" ? "Read only" : "Operator"} · {session.name}
          </div>
          <button type="button" class="quiet wide" onClick={showShortcuts}>
            Keyboard
          </button>
          <Button class="quiet" run={signOut}>
            Sign out
          </Button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <div class="outage" role="alert">
          {outage && (
            <div class="notice warn">
              <span>
                <strong>{outage[0]}</strong> {outage[1]}
              </span>
            </div>
          )}
        </div>
        <Screen key={place} {...here} />
      </main>
      <Dialog />
      <Toast />
    </div>
  );
}
