// An operator's work on every screen, for a host from open_shop().
const { writeFileSync } = require("node:fs");
const { assert, ctl, ctlLines, given: ids, run, until } = require("./common");

const touch = (name) => writeFileSync(`${process.env.HOME}/${name}`, "");
const reaches = (id, state) => until(() => ctl("get", id).state === state);
const count = (...filters) => ctlLines("list", ...filters).length;

async function seeWhyJobsWait(tab) {
  await tab.signIn();
  await tab.open(`job?id=${ids.announce}`);
  await tab.sees(`job ${ids.deploy}`, tab.page.locator(".notice"));
  await tab.press(`#${ids.deploy} deploy`, tab.page.getByLabel("Runs after"));
  await tab.sees("announce", tab.page.getByLabel("Waiting for this job"));
  await tab.sees("build", tab.page.getByLabel("Timeline"));
  await tab.sees('"version": "4.2.0"');
  await tab.sees("Peak memory");
  await tab.open(`job?id=${ids.export}`);
  await tab.press(`Cancel #${ids.import}`);
  await tab.confirm("Go back");
  await tab.open("jobs?state=blocked");
  await tab.sees("Needs the lock customers", tab.row("export"));
  await tab.sees("Waits for other jobs", tab.row("announce"));
  await tab.open("hosts");
  await tab.sees("of 8 busy");
  await tab.sees(`#${ids.export}`, tab.row("customers"));
}

async function fixWhatNeedsAttention(tab) {
  const stuck = ctl("submit", "misspelt").id;

  await tab.open("");
  await tab.sees("misspelt", tab.row("Jobs are held up"));
  ctl("cancel", stuck);
  touch("mended");
  await tab.press("Start", tab.row("Service search is down"));
  await tab.seesNo("is down");
  await tab.press("Run now", tab.row("Schedule nightly-backup is late"));
  await until(() => count("--name", "nightly-backup", "--state", "completed") === 1);
  await tab.press("Approve", tab.row("Release 4.2.0 to production?"));
  await tab.confirm("Approve", { Note: "go" });
  await reaches(ids.announce, "completed");
  await tab.press("Retry", tab.row("ConnectionError"));
  await tab.confirm("Retry 3 jobs");
  await until(() => count("--name", "sync-stock", "--state", "completed") === 3);
  await tab.press("Week");
  await tab.page.getByLabel("Failed attempts: 9").waitFor();
}

async function manageQueues(tab) {
  const queue = (name) => ctl("queue", "list").queues.find((one) => one.queue === name);

  await tab.press("Limits", tab.row("Until the new database is in"));
  await tab.answer("Save", { "Running at once": "2", Rate: "fast" });
  await tab.sees("fast", tab.page.locator("dialog [role=alert]"));
  await tab.confirm("Save", { Rate: "50/1s" });
  await tab.press("Resume", tab.row("2 at once, 50/1s"));
  await until(() => queue("reports").jobs.completed === 4);
  await tab.press("Pause", tab.row("2 at once"));
  await tab.confirm("Pause", { Reason: "again", For: "1h" });
  assert.equal(queue("reports").paused_message, "again");
  assert(queue("reports").paused_until);
}

async function followAJob(tab) {
  await tab.open(`job?id=${ids.import}`);
  await tab.sees("6,400 of 10,000 · Importing customers");
  assert.match(
    await tab.page.getByText("reading", { exact: true }).getAttribute("style"),
    /ansi-cyan/,
  );
  touch("go-on");
  await tab.sees("the next line", tab.page.getByLabel("Standard output"));
  await tab.press("Cancel");
  await tab.confirm("Cancel 1 job");
  await reaches(ids.export, "completed");
  await tab.open(`job?id=${ids.order}`);
  await tab.sees("send-receipt", tab.page.getByLabel("Children"));
  await tab.press("Send an event");
  await tab.confirm("Send", { Value: "by card" });
  await tab.sees("by card", tab.page.getByLabel("Standard output"));
}

async function rejectAJob(tab) {
  const { id } = ctl("submit", "--shell", "droverctl gate sure");

  await reaches(id, "paused");
  await tab.open(`job?id=${id}`);
  await tab.press("Reject");
  await tab.confirm("Reject", { Note: "not today" });
  assert.match(ctl("get", id).error, /not today/);
}

async function submitATask(tab) {
  await tab.open("jobs");
  await tab.press("Submit a task");
  await tab.answer("Submit", { Task: "noop", Params: "{oops" });
  await tab.sees("Params must be JSON");
  await tab.confirm("Submit", { Params: '{"n": 9007199254740993}', Tag: "mine", Delay: "1h" });
  await tab.sees('"n": 9007199254740993');
  await tab.press("Start now");
  await until(() => count("--tag", "mine", "--state", "completed") === 1);
}

async function filterAndChangeJobs(tab) {
  await tab.open("jobs");
  await tab.page.getByLabel("Filter by").selectOption("where");
  await tab.page.getByLabel("Filter's value").fill("order=1042");
  await tab.press("Filter");
  await tab.page.waitForURL(/#\/jobs\?where=order%3D1042$/);
  await tab.page.reload();
  for (const { id } of ctlLines("list", "--where", "order=1042").slice(0, 2))
    await tab.page.getByLabel(`Select job ${id}`, { exact: true }).press("Space");
  await tab.press("Delete");
  await tab.confirm("Delete 2 jobs");
  await tab.sees("All that match");
  await tab.press("Delete");
  await tab.sees("Delete 10 jobs?");

  const later = ctl("submit", "noop", "--params", '{"order": 1042}').id;

  await reaches(later, "completed");
  await tab.confirm("Delete 10 jobs");
  assert.deepEqual(
    ctlLines("list", "--where", "order=1042").map((job) => job.id),
    [later],
  );
  await tab.open("jobs?state=delayed");
  await tab.press("Cancel");
  await tab.confirm("Cancel 1 job");
  await tab.sees("No job matches");
  await tab.open("jobs?name=reminder");
  await tab.page.getByLabel("Select all on this page").press("Space");
  await tab.press("Retry");
  await tab.confirm("Retry 1 job");
  assert.notEqual(ctl("get", ids.reminder).state, "cancelled");
}

async function retryACause(tab) {
  await tab.open("failures");
  await tab.press("Retry", tab.row("cannot identify image file PATH"));
  await tab.confirm("Retry 2 jobs");
  assert.equal(
    ctlLines("audit", "--event", "retried").filter((line) => line.name === "resize-image").length,
    2,
  );
}

async function manageSchedules(tab) {
  await tab.open("schedules");
  await tab.sees("At 09:00, only on Monday");
  await tab.page.getByLabel("3 recent runs, 0 failed").waitFor();
  await tab.press("Pause", tab.row("weekly-digest"));
  await tab.sees("paused", tab.row("weekly-digest"));
  await tab.press("weekly-digest");
  await tab.sees("None until it is resumed");
  await tab.press("Resume");
  await tab.page.getByLabel("Next times").locator("li").nth(4).waitFor();
  await tab.sees("Median duration");
  await tab.press("Run now");
  await until(() => ctlLines("schedule", "runs", "weekly-digest").length === 4);
}

async function manageServices(tab) {
  const web = () => ctlLines("service", "list").find(({ name }) => name === "web");
  const before = web().instances[0].pid;
  const hasListened = (times) =>
    until(async () => (await tab.page.getByText("listening on").count()) === times);

  await tab.open("services");
  await tab.press("Restart", tab.row("2 of 2"));
  await tab.confirm("Restart");
  assert.notEqual(web().instances[0].pid, before);
  await tab.press("web");
  await hasListened(4);
  await tab.press("Stop");
  await tab.confirm("Stop");
  assert.equal(web().state, "stopped");
  await tab.press("Start");
  await hasListened(6);
}

async function seeWhoDidIt(tab) {
  await tab.open(`audit?job=${ids.deploy}`);
  await tab.sees("web:", tab.row("approved"));
  await tab.open("audit?text=signed_in");
  await tab.sees("web:", tab.row("signed_in"));
  await tab.open("audit");
  await tab.page.getByLabel("Search").fill("service_stop_requested");
  await tab.press("Search");
  await until(async () => (await tab.page.locator("tbody tr").count()) === 1);
}

run(
  seeWhyJobsWait,
  fixWhatNeedsAttention,
  manageQueues,
  followAJob,
  rejectAJob,
  submitATask,
  filterAndChangeJobs,
  retryACause,
  manageSchedules,
  manageServices,
  seeWhoDidIt,
);
