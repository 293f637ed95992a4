// An attempt's output.  Only its end is fetched and shown; the whole can be saved.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call } from "../api";
import { bytes } from "../format";
import { useLive } from "../live";
import { Button } from "../parts/action";
import { Card, Loaded } from "../parts/basics";
import { endOf, SHOWN_BYTES, Terminal } from "../parts/terminal";
import type { Output, WholeJob } from "../types";

const STREAMS = { stdout: "Standard output", stderr: "Standard error" };
const PAST_THE_END = 2 ** 50;

type Stream = keyof typeof STREAMS;

interface Shown extends Output {
  isCut: Record<Stream, boolean>;
}

async function readOn(
  id: number,
  attempt: number,
  signal: AbortSignal,
  before?: Shown,
): Promise<Shown> {
  if (before && !before.running && !before.more) return before;

  const { stdout_offset, stderr_offset } = before ?? {};
  const piece = await call(
    "logs",
    { id, attempt, stdout_offset, stderr_offset, tail: SHOWN_BYTES },
    signal,
  );
  const shown = { ...piece, isCut: { stdout: false, stderr: false } };

  for (const stream of ["stdout", "stderr"] as const) {
    const hasGap = piece[`${stream}_skipped`] > 0;
    const text = (hasGap ? "" : (before?.[stream] ?? "")) + piece[stream];

    shown[stream] = endOf(text);
    shown.isCut[stream] = hasGap || shown[stream] !== text || !!before?.isCut[stream];
  }
  return shown;
}

async function save(id: number, attempt: number, stream: Stream): Promise<void> {
  const offsets = {
    stdout_offset: PAST_THE_END,
    stderr_offset: PAST_THE_END,
    [`${stream}_offset`]: 0,
  };
  const pieces: string[] = [];
  let piece: Output;

  do {
    piece = await call("logs", { id, attempt, ...offsets });
    if (piece[`${stream}_skipped`])
      pieces.push(`\n[${bytes(piece[`${stream}_skipped`])} not kept here]\n`);
    pieces.push(piece[stream]);
    offsets[`${stream}_offset`] = piece[`${stream}_offset`];
  } while (piece.more);

  const link = document.createElement("a");

  link.href = URL.createObjectURL(new Blob(pieces, { type: "application/octet-stream" }));
  link.download = `job-${id}-${attempt}-${stream}.txt`;
  link.click();
  URL.revokeObjectURL(link.href);
}

function Streams({ id, shown }: { id: number; shown: Shown }): JSX.Element {
  const streams = (Object.keys(STREAMS) as Stream[]).filter((stream) => shown[stream]);
  const silence = shown.running ? "It has printed nothing so far." : "It printed nothing.";

  return (
    <>
      {streams.map((stream) => (
        <div key={stream} class="stream">
          <div class="label">
            <span>
              {STREAMS[stream]}
              {shown.isCut[stream] && `, the end of ${bytes(shown[`${stream}_offset`])}`}
            </span>
            <Button class="quiet" run={() => save(id, shown.attempt, stream)}>
              Save
            </Button>
          </div>
          <Terminal label={STREAMS[stream]} text={shown[stream]} />
        </div>
      ))}
      {shown.elsewhere ? (
        <p class="nothing">The whole output is on {shown.host}, where it runs or ran.</p>
      ) : (
        streams.length === 0 && <p class="nothing">{silence}</p>
      )}
    </>
  );
}

function AttemptOutput({ id, attempt }: { id: number; attempt: number }): JSX.Element {
  const live = useLive<Shown>(
    `${id} ${attempt}`,
    (signal, before) => readOn(id, attempt, signal, before),
    { every: 1000, steady: true },
  );

  return <Loaded live={live}>{(shown) => <Streams id={id} shown={shown} />}</Loaded>;
}

export function OutputCard({ job }: { job: WholeJob }): JSX.Element {
  const [chosen, choose] = useState<number>();
  const latest = job.attempts.at(-1)?.number;
  const attempt = chosen ?? latest;

  return (
    <Card
      title="Output"
      aside={
        job.attempts.length > 1 && (
          <select
            aria-label="Attempt"
            value={attempt}
            onChange={({ currentTarget }) =>
              choose(
                Number(currentTarget.value) === latest ? undefined : Number(currentTarget.value),
              )
            }
          >
            {job.attempts.map(({ number }) => (
              <option key={number} value={number}>
                Attempt {number}
              </option>
            ))}
          </select>
        )
      }
    >
      {attempt ? (
        <AttemptOutput id={job.id} attempt={attempt} />
      ) : (
        <p class="nothing">It has not started.</p>
      )}
    </Card>
  );
}
