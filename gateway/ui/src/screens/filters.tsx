// The filters of droverctl(1), kept in the URL.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { valuesOf } from "../parts/dialog";
import { Icon } from "../parts/icon";
import { go, hrefWith } from "../route";
import type { Keys } from "../types";

const FILTERS: Record<string, [label: string, hint: string]> = {
  name: ["Name", "The job's exact name"],
  queue: ["Queue", "The queue's name"],
  task: ["Task", "The task's name"],
  tag: ["Tag", "One of its tags"],
  group: ["Group", "The group's key"],
  parent: ["Parent", "The parent's id"],
  error: ["Error", "Part of the error"],
  cause: ["Cause", "The exact cause"],
  where: ["Params", "Such as user.id=42"],
  since: ["Since", "Such as 2h, or a date"],
  until: ["Until", "Such as 2h, or a date"],
};

const REPEATED = ["state", "where"];

export function filterOf(query: URLSearchParams): Keys {
  const filter: Keys = {};

  for (const key of ["state", ...Object.keys(FILTERS)])
    if (query.get(key)) filter[key] = REPEATED.includes(key) ? query.getAll(key) : query.get(key);
  if (/^\d+$/.test(query.get("parent") ?? "")) filter.parent = Number(filter.parent);
  return filter;
}

export function Chip({
  label,
  value,
  without,
}: {
  label: string;
  value: string;
  without: string;
}): JSX.Element {
  return (
    <a class="chip" href={without}>
      <span class="unseen">Remove the filter</span>
      <span class="muted">{label}</span>
      <span class="cut">{value}</span>
      <Icon name="close" />
    </a>
  );
}

export function Filters({ query }: { query: URLSearchParams }): JSX.Element {
  const [key, setKey] = useState("name");
  const change = (name: string, values: string[]): string =>
    hrefWith({ [name]: values, cursor: "" });

  return (
    <form
      class="filters"
      onSubmit={(event) => {
        const value = valuesOf(event).value?.trim() ?? "";

        go(change(key, REPEATED.includes(key) ? [...query.getAll(key), value] : [value]));
        (event.currentTarget.elements.namedItem("value") as HTMLInputElement).value = "";
      }}
    >
      <div class="joined">
        <select
          aria-label="Filter by"
          value={key}
          onChange={(event) => setKey(event.currentTarget.value)}
        >
          {Object.entries(FILTERS).map(([name, [label]]) => (
            <option key={name} value={name}>
              {label}
            </option>
          ))}
        </select>
        <input
          name="value"
          aria-label="Filter's value"
          placeholder={FILTERS[key]?.[1]}
          autocomplete="off"
          spellcheck={false}
        />
        <button type="submit">Filter</button>
      </div>
      {Object.entries(FILTERS).flatMap(([name, [label]]) =>
        query.getAll(name).map((value, _, all) => (
          <Chip
            key={name + value}
            label={label}
            value={value}
            without={change(
              name,
              all.filter((other) => other !== value),
            )}
          />
        )),
      )}
    </form>
  );
}
