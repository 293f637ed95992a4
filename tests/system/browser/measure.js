// For tests/bench/measure_dashboard.py: how soon each screen is ready, and what open tabs ask.
const { ctl, given, run } = require("./common");

const LOADS = 5;
const PERIOD = 35_000;
const SCREENS = [
  "",
  "jobs",
  "jobs?state=dead",
  `job?id=${ctl("list", "--state", "dead", "--limit", 1).id}`,
  "failures",
  "schedules",
  "schedule?name=s0",
  "services",
  "service?name=web",
  "hosts",
  "audit",
];

const result = { ready: {}, period: PERIOD, tabs: [] };

/** From a reload until the frame in which nothing is loading, and no answer is on its way. */
function noteWhenReady() {
  const { fetch } = window;
  let asked = 0;
  let answered = 0;

  window.fetch = (...args) => ++asked && fetch(...args).finally(() => answered++);
  window.ready = new Promise(function look(resolve) {
    if (asked && asked === answered && !document.querySelector("[aria-busy]"))
      resolve(performance.now());
    else requestAnimationFrame(() => look(resolve));
  });
}

async function timeScreens(tab) {
  await tab.page.addInitScript(noteWhenReady);
  await tab.signIn();
  for (const screen of SCREENS) {
    const times = [];

    await tab.open(screen);
    while (times.length < LOADS) {
      await tab.page.reload();
      times.push(Math.round(await tab.page.evaluate("ready")));
    }
    result.ready[screen || "overview"] = times.sort((a, b) => a - b)[LOADS >> 1];
  }
}

/** All the tabs count as visible, so none rests. */
async function recordTabs({ page }) {
  const pages = [];

  while (pages.length < given.tabs) {
    pages.unshift(await page.context().newPage());
    await pages[0].goto(
      new URL(`#/${SCREENS[(pages.length - 1) % SCREENS.length]}`, page.url()).href,
    );
  }

  const began = Date.now();

  for (const one of pages) {
    const requests = [];

    result.tabs.push(requests);
    one.on("request", (request) => {
      const { pathname } = new URL(request.url());

      if (pathname.startsWith("/api/"))
        requests.push([Date.now() - began, pathname, request.postData()]);
    });
  }
  await page.waitForTimeout(PERIOD);
  console.log(JSON.stringify(result));
}

run(timeScreens, recordTabs);
