import type { JSX } from "preact";

const PATHS = {
  overview: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  jobs: "M5.5 4h8.5M5.5 8h8.5M5.5 12h8.5M2.2 4h.1M2.2 8h.1M2.2 12h.1",
  failures: "M8 2.2 14.3 13.3H1.7zM8 6.5v3M8 11.4v.1",
  schedules: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 4.8V8l2.2 1.5",
  services: "M8 1.8 13.5 4.8v6.4L8 14.2 2.5 11.2V4.8zM2.7 5 8 8l5.3-3M8 8v6",
  hosts: "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.1M5 11.25h.1",
  audit: "M3.5 1.8h6l3 3v9.4h-9zM6 8h4M6 10.8h4",
  approval: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM6.5 6v4M9.5 6v4",
  check: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM5.5 8.2l1.8 1.8 3.3-3.8",
  close: "M4 4l8 8M12 4l-8 8",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
