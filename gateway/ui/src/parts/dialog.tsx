// The one dialog, which asks for a confirmation or for a few values.
import type { ComponentChildren, JSX, TargetedSubmitEvent } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf, session } from "../api";
import { sentence } from "../format";
import { refresh } from "../live";
import { Shared, useShared } from "../shared";

export interface Field {
  label: string;
  value?: string | number | null;
  hint?: string;
  required?: boolean;
  lines?: number;
  isHalf?: boolean;
  type?: "number";
  suggestions?: string[];
}

export interface Question<Name extends string> {
  title: string;
  body?: ComponentChildren;
  fields?: Record<Name, Field>;
  /** With none, the dialog only informs. */
  button?: string;
  isDangerous?: boolean;
  /** If it throws, the dialog stays open with the error and what was typed. */
  run?: (values: Record<Name, string>, report: (progress: string) => void) => Promise<unknown>;
}

const asked = new Shared<Question<string> | null>(null);

// A question is not left for whoever signs in next.
session.listen(() => asked.set(null));

export function ask<Name extends string>(question: Question<Name>): void {
  asked.set(question);
}

export function Input({ name, field }: { name: string; field: Field }): JSX.Element {
  const id = `field-${name}`;
  const shared = {
    id,
    name,
    defaultValue: String(field.value ?? ""),
    placeholder: field.hint,
    required: field.required,
    spellcheck: false,
    autocomplete: "off",
  };

  return (
    <div class={field.isHalf ? "field half" : "field"}>
      <label for={id}>{field.label}</label>
      {field.lines ? (
        <textarea {...shared} rows={field.lines} />
      ) : field.type ? (
        <input {...shared} type="number" />
      ) : (
        <input {...shared} list={`${id}-list`} />
      )}
      <datalist id={`${id}-list`}>
        {field.suggestions?.map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
    </div>
  );
}

export function valuesOf(event: TargetedSubmitEvent<HTMLFormElement>): Record<string, string> {
  event.preventDefault();
  return Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
}

function OpenDialog({ question }: { question: Question<string> }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [progress, setProgress] = useState("");
  const [error, setError] = useState("");

  useLayoutEffect(() => dialog.current?.showModal(), []);

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    const values = valuesOf(event);

    if (progress) return;
    setError("");
    setProgress("Working…");
    try {
      await question.run?.(values, setProgress);
      dialog.current?.close();
    } catch (caught) {
      setError(sentence(messageOf(caught)));
    }
    setProgress("");
    refresh();
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby="question"
      onClose={() => asked.value === question && asked.set(null)}
      onCancel={(event) => progress && event.preventDefault()}
    >
      <form onSubmit={submit}>
        <h2 id="question">{question.title}</h2>
        {question.body && <div class="body">{question.body}</div>}
        {Object.entries(question.fields ?? {}).map(([name, field]) => (
          <Input key={name} name={name} field={field} />
        ))}
        {error && (
          <div class="notice bad" role="alert">
            {error}
          </div>
        )}
        <div class="buttons">
          <span class="muted" role="status">
            {progress}
          </span>
          <button type="button" disabled={!!progress} onClick={() => dialog.current?.close()}>
            {question.button ? "Go back" : "Close"}
          </button>
          {question.button && (
            <button
              type="submit"
              class={question.isDangerous ? "danger" : "primary"}
              aria-disabled={!!progress}
            >
              {question.button}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

export function Dialog(): JSX.Element | null {
  const question = useShared(asked);

  return question && <OpenDialog key={question} question={question} />;
}
