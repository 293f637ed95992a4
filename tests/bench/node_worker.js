// An empty handler in Drover's Node package, with all its slots in one process.
const { Worker } = require("drover");

const worker = new Worker({ jobsPerProcess: Number(process.env.DROVER_WORKER_CONCURRENCY) });
worker.task("empty", () => {});
worker.run();
