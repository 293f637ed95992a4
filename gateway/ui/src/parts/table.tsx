import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { number } from "../format";

const SHOWN_AT_ONCE = 100;

export interface Column<Row> {
  title: string;
  /** In place of the title, which only screen readers then get. */
  head?: ComponentChildren;
  /** "fill" takes the spare width, and "wide" is left out on a phone; see table.css. */
  class?: string;
  cell: (row: Row) => ComponentChildren;
}

export function Table<Row>(props: {
  rows: Row[];
  columns: (Column<Row> | false)[];
  keyOf: (row: Row, index: number) => string | number;
}): JSX.Element {
  const [shown, setShown] = useState(SHOWN_AT_ONCE);
  const columns = props.columns.filter((column) => column !== false);
  const hidden = props.rows.length - shown;

  return (
    <>
      <table>
        <thead>
          <tr>
            {columns.map(({ title, head, class: names }) => (
              <th key={title} class={names}>
                {head !== undefined && <span class="unseen">{title}</span>}
                {head ?? title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.slice(0, shown).map((row, index) => (
            <tr key={props.keyOf(row, index)}>
              {columns.map((column) => (
                <td key={column.title} class={column.class}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {hidden > 0 && (
        <footer>
          {number(hidden)} more
          <button type="button" onClick={() => setShown(shown + SHOWN_AT_ONCE)}>
            Show more
          </button>
        </footer>
      )}
    </>
  );
}
