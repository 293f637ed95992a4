// Output with its colours.  Escape codes choose styles and do nothing else.
import Anser from "anser";
import type { CSSProperties, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

/** What is shown is bounded, so that no log can freeze the page. */
export const SHOWN_BYTES = 128 << 10;
const SHOWN_LINES = 2000;
const SHOWN_CODES = 5000;

// Titles, links and other strings for the terminal, and the codes that do not set a style.
const OTHER_CODES =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: it is there to find them
  /\x1b(?:[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-ln-~]|[()][0-~]|[78=>c])/g;

function afterLast(text: string, separator: string, count: number): string {
  let at = text.length;

  for (let i = 0; i < count && at > 0; i++) at = text.lastIndexOf(separator, at - 1);
  return at > 0 ? text.slice(at) : text;
}

/** The end of the text, from the start of a line if it has to be cut. */
export function endOf(text: string): string {
  const end = afterLast(
    afterLast(text.slice(-SHOWN_BYTES), "\n", SHOWN_LINES),
    "\x1b",
    SHOWN_CODES,
  );

  return end.length < text.length ? end.replace(/^.{0,500}\n/, "") : text;
}

/** A progress bar draws over its line after a carriage return, so only the last version stays. */
function overwritten(line: string): string {
  return line.split("\r").findLast(Boolean) ?? "";
}

/** The 16 named colours come from the style sheet, where they are chosen to be legible. */
function colour(name: string | null, rgb: string | null): string | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${rgb})`;

  const n = Number(/^ansi-palette-(\d+)$/.exec(name)?.[1]);
  const level = (digit: number): number => (digit % 6 >= 1 ? 55 + 40 * Math.floor(digit % 6) : 0);

  if (n >= 232) return `rgb(${Array(3).fill(8 + 10 * (n - 232))})`;
  if (n >= 16) return `rgb(${[36, 6, 1].map((place) => level((n - 16) / place))})`;
  return `var(--${name.replace("bright-", "")})`;
}

function styleOf(piece: Anser.AnserJsonEntry): CSSProperties {
  const background = colour(piece.bg, piece.bg_truecolor);

  return {
    color: colour(piece.fg, piece.fg_truecolor),
    background: background && `color-mix(in srgb, ${background} 30%, transparent)`,
  };
}

function coloured(text: string): (JSX.Element | string)[] {
  const plain = text.replace(OTHER_CODES, "").split("\n").map(overwritten).join("\n");

  return Anser.ansiToJson(plain, { use_classes: true, remove_empty: true }).map((piece, i) => (
    <span
      key={i}
      class={piece.decorations.map((name) => `ansi-${name}`).join(" ")}
      style={styleOf(piece)}
    >
      {piece.content}
    </span>
  ));
}

/** It follows the end of the text, unless the reader has scrolled up. */
export function Terminal({ label, text }: { label: string; text: string }): JSX.Element {
  const box = useRef<HTMLPreElement>(null);
  const isFollowing = useRef(true);
  const pieces = useMemo(() => coloured(text), [text]);

  useLayoutEffect(() => {
    if (isFollowing.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={box}
      class="terminal"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      role="log"
      aria-live="off"
      aria-label={label}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isFollowing.current = scrollHeight - scrollTop - clientHeight < 24;
      }}
    >
      {pieces}
    </pre>
  );
}
