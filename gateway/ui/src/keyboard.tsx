// Shortcuts.  Everything can also be reached with Tab.
import { Facts } from "./parts/basics";
import { ask } from "./parts/dialog";
import { go, href } from "./route";
import { usableSections } from "./sections";

export function showShortcuts(): void {
  const places = usableSections().map(({ title, key }) => [
    title,
    <>
      <kbd>g</kbd> <kbd>{key}</kbd>
    </>,
  ]);

  ask({
    title: "Keyboard",
    body: (
      <Facts
        of={{
          ...Object.fromEntries(places),
          "Next, previous row": (
            <>
              <kbd>j</kbd> <kbd>k</kbd>
            </>
          ),
          "Select the row": <kbd>x</kbd>,
          Filter: <kbd>/</kbd>,
          "This list": <kbd>?</kbd>,
        }}
      />
    ),
  });
}

function focusedRow(): Element | null | undefined {
  return document.activeElement?.closest("tr");
}

function moveByRows(count: number): void {
  const rows = [...document.querySelectorAll("main tr:has(td a)")];
  const at = rows.indexOf(focusedRow() as Element);

  rows[at < 0 ? 0 : at + count]?.querySelector("a")?.focus();
}

const KEYS = new Map<string, () => void>([
  ["j", () => moveByRows(1)],
  ["k", () => moveByRows(-1)],
  ["x", () => focusedRow()?.querySelector("input")?.click()],
  ["/", () => document.querySelector<HTMLElement>("main form input")?.focus()],
  ["?", showShortcuts],
]);

let previousKey = "";

export function onKey(event: KeyboardEvent): void {
  const isTyping = (event.target as Element).closest(
    "input:not([type=checkbox]), textarea, select, dialog",
  );

  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;

  const section = previousKey === "g" && usableSections().find(({ key }) => key === event.key);
  const action = section ? () => go(href(section.screen)) : KEYS.get(event.key);

  previousKey = event.key;
  if (action) event.preventDefault();
  action?.();
}
