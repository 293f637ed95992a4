// Drover's diagnoses end with the command that would help.  Here that becomes a button.
import type { JSX } from "preact";
import { mayOperate } from "../api";
import { sentence } from "../format";
import * as operate from "../operations";
import { href, jobHref } from "../route";
import { Action } from "./action";

type Remedy = (operand: string) => JSX.Element;

const link = (label: string, to: string): JSX.Element => (
  <a class="button" href={to}>
    {label}
  </a>
);
const toJob: Remedy = (id) => link(`Open #${id}`, jobHref(Number(id)));

const LOOKS: Record<string, Remedy> = {
  "why N": toJob,
  "cancel N": toJob,
  "get N": toJob,
  "logs N": toJob,
  "approve N": toJob,
  "reject N": toJob,
  why: () => link("See jobs", href("jobs", { state: "waiting" })),
  hosts: () => link("See hosts", href("hosts")),
  status: () => link("See workers", href("hosts")),
  locks: () => link("See locks", href("hosts")),
  "schedule list": () => link("See schedules", href("schedules")),
  "schedule runs NAME": (name) => link("See runs", href("schedule", { name })),
  "service logs NAME": (name) => link("See log", href("service", { name })),
};

// Each says what it acts on, since a name in the text could imitate a command.
const CHANGES: Record<string, Remedy> = {
  "cancel N": (id) => (
    <>
      {toJob(id)}
      <Action run={() => operate.cancel([Number(id)])}>{`Cancel #${id}`}</Action>
    </>
  ),
  "retry N": (id) => <Action run={() => operate.retry([Number(id)])}>{`Retry #${id}`}</Action>,
  "queue resume NAME": (name) => (
    <Action run={() => operate.resumeQueue(name)}>{`Resume ${name}`}</Action>
  ),
  "schedule resume NAME": (name) => (
    <Action run={() => operate.resumeSchedule(name)}>{`Resume ${name}`}</Action>
  ),
  "service start NAME": (name) => (
    <Action run={() => operate.startService(name)}>{`Start ${name}`}</Action>
  ),
};

const ENDING =
  /^(.*?)((?:; [^;:]*)?: )(droverctl(?: --system| --dir (?:'.*?'|\S+))? (?!.*: droverctl )(.*))$/;

function remedyFor(words: string): JSX.Element | undefined {
  const remedies = { ...LOOKS, ...(mayOperate() ? CHANGES : {}) };
  const [, verb, id] = /^([a-z]+) (\d+)$/.exec(words) ?? [];
  const [, verbs, bare, quoted] = /^([a-z]+ [a-z]+) (?:([^\s']+)|'([^']*)')$/.exec(words) ?? [];
  const key = id ? `${verb} N` : verbs ? `${verbs} NAME` : words;

  return Object.hasOwn(remedies, key) ? remedies[key]?.(id ?? bare ?? quoted ?? "") : undefined;
}

export interface Advice {
  text: JSX.Element;
  button?: JSX.Element;
}

export function advise(message: string): Advice {
  const [, problem = message, lead, command, words = ""] = ENDING.exec(message) ?? [];
  const button = remedyFor(words);

  return {
    text: (
      <>
        {sentence(problem)}
        {command && !button && (
          <>
            {lead}
            <code>{command}</code>
          </>
        )}
      </>
    ),
    button,
  };
}
