// usage: node peers.js ROLE URL [NUMBER]
// A role that drains prints "ready", starts at a line of input, and once it is at work prints
// its count as it grows.
"use strict";
const { spawn } = require("child_process");
const { once } = require("events");
const { setTimeout: sleep } = require("timers/promises");

const [role, connectionString, number] = process.argv.slice(2);
const count = Number(number);
let handled = 0;

async function awaitGo() {
  console.log("ready");
  await once(process.stdin, "data");
}

function report() {
  console.log(handled);
  setInterval(() => console.log(handled), 10);
}

function graphile(concurrency, queued, task) {
  const { run, Logger } = require("graphile-worker");
  const batching = { localQueue: { size: queued }, completeJobBatchDelay: 5, failJobBatchDelay: 5 };
  return run({
    connectionString, concurrency, maxPoolSize: 25, logger: new Logger(() => () => {}),
    taskList: { task }, preset: { worker: queued ? batching : {} },
  });
}

async function boss() {
  const PgBoss = require("pg-boss");
  const started = await new PgBoss({ connectionString }).start();
  await started.createQueue("task");
  return started;
}

const roles = {
  async "graphile-load"() {
    const utils = await require("graphile-worker").makeWorkerUtils({ connectionString });
    await utils.migrate();
    const jobs = Array.from({ length: count }, () => ({ identifier: "task", payload: {} }));
    const began = performance.now();
    await utils.addJobs(jobs);
    console.log((performance.now() - began) / 1000);
    process.exit();
  },
  async "graphile-noop"() {
    require("graphile-worker");
    await awaitGo();
    await graphile(24, 2000, () => { handled++; });
    report();
  },
  async "graphile-command"() {
    require("graphile-worker");
    await awaitGo();
    await graphile(4, 100, async () => {
      await once(spawn("/bin/true", { stdio: "ignore" }), "exit");
      handled++;
    });
    report();
  },
  async "graphile-latency"() {
    let onStart;
    const runner = await graphile(1, 0, () => onStart(performance.now()));
    const times = [];
    await sleep(500);
    while (times.length < count) {
      await sleep(20);
      const started = new Promise((resolve) => { onStart = resolve; });
      const began = performance.now();
      await runner.addJob("task", {});
      times.push(await started - began);
    }
    console.log(times.sort((a, b) => a - b)[count >> 1]);
    process.exit();
  },
  async "boss-load"() {
    const queue = await boss();
    for (let left = count; left > 0; left -= 10000)
      await queue.insert(Array.from({ length: Math.min(left, 10000) }, () => ({ name: "task" })));
    console.log(0);
    process.exit();
  },
  async "boss-noop"() {
    const queue = await boss();
    const loop = async () => {
      for (let jobs; (jobs = await queue.fetch("task", { batchSize: 10000 })).length;) {
        await queue.complete("task", jobs.map((job) => job.id));
        handled += jobs.length;
      }
    };
    await awaitGo();
    report();
    await Promise.all([loop(), loop()]);
  },
};

roles[role]();
