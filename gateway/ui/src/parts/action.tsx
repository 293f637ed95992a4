// Buttons that change something, and the messages that say how it went.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { mayOperate, messageOf } from "../api";
import { sentence } from "../format";
import { refresh } from "../live";
import { Shared, useShared } from "../shared";
import { Icon } from "./icon";

const TOAST_TIME = 5000;
const toast = new Shared<{ text: string; isError: boolean } | null>(null);

/** An error stays until it is dismissed. */
export function say(text: string, isError = false): void {
  const mine = { text: sentence(text), isError };

  toast.set(mine);
  if (!isError) setTimeout(() => toast.value === mine && toast.set(null), TOAST_TIME);
}

export function Toast(): JSX.Element {
  const shown = useShared(toast);

  return (
    <div class="toasts" role="status">
      {shown && (
        <div class={`toast ${shown.isError ? "bad" : "good"}`}>
          <Icon name={shown.isError ? "failures" : "check"} />
          <span>{shown.text}</span>
          <button type="button" class="quiet" aria-label="Dismiss" onClick={() => toast.set(null)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}

interface Props {
  children: string;
  run: () => unknown;
  class?: string;
}

/** It is busy until run has finished, and shows its error. */
export function Button(props: Props): JSX.Element {
  const [isBusy, setBusy] = useState(false);

  async function press(): Promise<void> {
    if (isBusy) return;
    setBusy(true);
    try {
      await props.run();
    } catch (error) {
      say(messageOf(error), true);
    }
    setBusy(false);
    refresh();
  }

  return (
    <button type="button" class={props.class} aria-disabled={isBusy} onClick={press}>
      {props.children}
    </button>
  );
}

/** A button for those who may operate.  The others do not see it. */
export function Action(props: Props): JSX.Element | null {
  return mayOperate() ? <Button {...props} /> : null;
}
