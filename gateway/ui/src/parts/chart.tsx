// A small chart over time.  Its heading shows the value under the pointer, or else a summary.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { clock, day, dayAndMinute, minute } from "../format";
import { Shared, useShared } from "../shared";
import type { Tone } from "./basics";

const HEIGHT = 132;
const DAY_SECONDS = 86_400;
const FEWEST_SECONDS = 20;
const COUNT_STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((n) => [1, 2, 5].map((m) => m * 10 ** n));
const TIME_STEPS = [
  ...COUNT_STEPS.slice(0, 13),
  ...[0.5, 1, 2, 5, 10, 30, 60, 180, 360, 720, 1440, 10_080, 144_000].map((m) => m * 60_000),
];

const scheme = matchMedia("(prefers-color-scheme: dark)");
const isDark = new Shared(scheme.matches);

scheme.addEventListener("change", () => isDark.set(scheme.matches));

export interface ChartProps {
  title: string;
  summary: string;
  tone: Tone;
  /** Counts are drawn as bars, and durations as a line. */
  kind: "count" | "duration";
  points: [time: string, value: number | null][];
  format: (value: number) => string;
}

/** Labels go down to seconds, so a shorter span would repeat one. */
function withMargins(min: number, max: number): [number, number] {
  const margin = Math.max((max - min) / 100, (FEWEST_SECONDS - (max - min)) / 2);

  return [min - margin, max + margin];
}

function optionsFor(
  props: ChartProps,
  box: HTMLElement,
  onPoint: (i: number | null) => void,
): uPlot.Options {
  const style = getComputedStyle(box);
  const colour = style.getPropertyValue("--mark");
  const isCount = props.kind === "count";
  const axis = {
    font: `11px ${style.fontFamily}`,
    stroke: style.getPropertyValue("--muted"),
    ticks: { show: false },
  };
  const line = {
    stroke: colour,
    width: 1.5,
    fill: `${colour}1a`,
    points: { size: 3, width: 0, fill: colour, show: true },
  };
  const bars = {
    fill: colour,
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars?.({ size: [0.7, 12] }),
  };

  return {
    width: box.clientWidth,
    height: HEIGHT,
    padding: [12, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    hooks: { setCursor: [(plot) => onPoint(plot.cursor.idx ?? null)] },
    scales: {
      x: { range: (_, min, max) => withMargins(min, max) },
      y: { range: (_, _min, max) => [0, Math.max(max * 1.1, 2)] },
    },
    series: [{}, isCount ? bars : line],
    axes: [
      {
        ...axis,
        size: 26,
        space: 64,
        grid: { show: false },
        values: (_, ticks, _axis, _space, step) =>
          ticks.map((tick) => (step < 60 ? clock : step < DAY_SECONDS ? minute : day)(tick * 1000)),
      },
      {
        ...axis,
        size: 54,
        space: 26,
        incrs: isCount ? COUNT_STEPS : TIME_STEPS,
        grid: { stroke: style.getPropertyValue("--line"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => (tick ? props.format(tick) : "0")),
      },
    ],
  };
}

export function Chart(props: ChartProps): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const [index, setIndex] = useState<number | null>(null);
  const dark = useShared(isDark);
  const point = index === null ? undefined : props.points[index];

  useEffect(() => {
    const element = box.current as HTMLDivElement;
    const made = new uPlot(optionsFor(props, element, setIndex), [[], []], element);
    const observer = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: HEIGHT }),
    );

    plot.current = made;
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [dark]);
  useEffect(() => {
    plot.current?.setData([
      props.points.map(([time]) => Date.parse(time) / 1000),
      props.points.map(([, value]) => value),
    ]);
  }, [dark, JSON.stringify(props.points)]);

  return (
    <figure class={`card chart ${props.tone}`}>
      <figcaption>
        <span class="muted">{point ? dayAndMinute(point[0]) : props.title}</span>
        <strong>{!point ? props.summary : point[1] === null ? "–" : props.format(point[1])}</strong>
      </figcaption>
      <div ref={box} role="img" aria-label={`${props.title}: ${props.summary}`} />
    </figure>
  );
}
