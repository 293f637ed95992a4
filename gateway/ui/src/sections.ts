import { session } from "./api";
import type { IconName } from "./parts/icon";

interface Section {
  title: string;
  screen: string;
  /** The screen for one of its items. */
  item?: string;
  icon: IconName;
  key: string;
}

export const SECTIONS: Section[] = [
  { title: "Overview", screen: "", icon: "overview", key: "o" },
  { title: "Jobs", screen: "jobs", item: "job", icon: "jobs", key: "j" },
  { title: "Failures", screen: "failures", icon: "failures", key: "f" },
  { title: "Schedules", screen: "schedules", item: "schedule", icon: "schedules", key: "c" },
  { title: "Services", screen: "services", item: "service", icon: "services", key: "s" },
  { title: "Hosts", screen: "hosts", icon: "hosts", key: "h" },
  { title: "Audit log", screen: "audit", icon: "audit", key: "a" },
];

/** The other sections are about everything, which a bounded token may not see. */
const BOUNDED = ["jobs", "failures"];

export function usableSections(): Section[] {
  return SECTIONS.filter(({ screen }) => !session.value?.bounded || BOUNDED.includes(screen));
}
