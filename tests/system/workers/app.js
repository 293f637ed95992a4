// The worker of test_node_package.py.  Its task `eval` runs its params as an async function.
const fs = require("node:fs");
const drover = require("drover");

const AsyncFunction = (async () => {}).constructor;
const worker = new drover.Worker({ jobsPerProcess: Number(process.env.JOBS_PER_PROCESS ?? 1) });
const warm = { jobs: 0 };

worker.onStart(async () => {
  if (fs.existsSync("broken")) throw new Error("the database is away");
  console.log("starting");
  warm.pid = process.pid;
});
worker.onStop(() => fs.appendFileSync("stopped", `${process.pid}\n`));

worker.task("echo", (job) => job.params);
worker.task("eval", (job) => {
  const delay = (ms) =>
    require("node:timers/promises").setTimeout(ms, null, { signal: job.signal });
  const until = async (file) => {
    while (!fs.existsSync(file)) await delay(10);
  };
  const scope = { job, warm, drover, fs, delay, until };
  return new AsyncFunction(...Object.keys(scope), job.params)(...Object.values(scope));
});

worker.run();
