// The Node package's worker for test_conformance.py.
const { execFileSync } = require("node:child_process");
const { appendFileSync } = require("node:fs");
const { Worker } = require("drover");

const worker = new Worker();

worker.task("sh", (job) => {
  execFileSync("/bin/sh", ["-c", job.params], { env: job.env, stdio: "inherit" });
});

worker.task("spin", (job) => {
  appendFileSync(job.params, `${process.pid}\n`);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});

worker.run();
