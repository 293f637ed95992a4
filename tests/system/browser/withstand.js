// Hostile text, a huge log, other sites and outages, all under a path prefix behind nginx.
const { statSync } = require("node:fs");
const { assert, ctl, given, run, until } = require("./common");

const { text, ids } = given;
const shown = text.replaceAll("\x1b", "␛").replaceAll("\x07", "␇").replaceAll("\u202e", "\ufffd");
const markup = text.slice(0, text.indexOf(">") + 1);

async function nothingIsShownWithoutSigningIn(tab) {
  await tab.page.goto(`${given.url}#/jobs`);
  await tab.page.getByLabel("token").fill(given.submitToken);
  await tab.press("Sign in");
  await tab.page.locator("[role=alert]").waitFor();

  const link = ctl("web").url;

  assert(link.startsWith(given.url));
  await tab.page.goto(link);
  await tab.sees("Sign out");
  assert.equal(tab.page.url(), `${given.url}#/`);
  assert.equal(await tab.page.evaluate("document.cookie"), "");
}

async function usersTextStaysText(tab) {
  const name = new URLSearchParams({ name: text });
  // Each screen, and how often it must show the markup at least.
  const screens = {
    "": 5,
    jobs: 6,
    [`jobs?${name}`]: 3,
    failures: 1,
    schedules: 1,
    [`schedule?${name}`]: 2,
    hosts: 4,
    audit: 5,
    [`job?id=${ids.gated}`]: 16,
    [`job?id=${ids.dead}`]: 3,
    [`job?id=${ids.handled}`]: 9,
    "service?name=loud": 1,
    [`service?${name}`]: 1,
  };

  for (const [screen, times] of Object.entries(screens)) {
    await tab.open(screen);
    await until(
      async () => (await tab.page.locator("main").textContent()).split(markup).length > times,
    );
    assert.doesNotMatch(
      await tab.page.locator("body").textContent(),
      /[^\P{Cc}\n\t]|\u202e/u,
      screen,
    );
    assert.equal(
      await tab.page.locator("main :is(img, script, a:not([href^='#/']))").count(),
      0,
      screen,
    );
  }
  await tab.open(`job?id=${ids.gated}`);
  assert.equal(await tab.page.title(), `${shown} · Drover`);
  await tab.press("Approve");
  await tab.sees(shown, tab.page.locator("dialog"));
  await tab.escape();
}

async function thePolicyStopsScriptsAndOtherSites(tab, faults) {
  const attempts = await tab.page.evaluate((other) => {
    const attempts = [
      () =>
        Object.assign(document.body.appendChild(document.createElement("div")), {
          innerHTML: "<b>",
        }),
      () => Object.assign(document.createElement("script"), { text: "window.ran = 1" }),
      () => fetch(other, { mode: "no-cors" }),
    ];

    return Promise.allSettled(attempts.map(async (attempt) => attempt()));
  }, given.otherSite);

  assert.deepEqual(
    attempts.map(({ status }) => status),
    Array(3).fill("rejected"),
  );
  await until(() => faults.some((fault) => fault.includes("connect-src")));
  faults.length = 0;
}

/** A page on another port gets the cookie sent, and must still be able to do nothing. */
async function anotherSiteCanDoNothing(tab) {
  const other = await tab.page.context().newPage();

  await other.goto(given.otherSite);
  await other.evaluate(async ({ url, ids }) => {
    const request = {
      method: "POST",
      credentials: "include",
      body: JSON.stringify({ id: ids.gated }),
    };
    const frame = Object.assign(document.createElement("iframe"), { src: url });

    await fetch(`${url}api/approve`, { ...request, mode: "no-cors" });
    await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
  }, given);
  assert.equal(ctl("get", ids.gated).state, "paused");
  assert.match(other.frames()[1].url(), /^chrome-error:/);
  await other.close();
}

async function aHugeLogShowsItsEnd(tab) {
  await tab.open(`job?id=${ids.huge}`);
  await tab.sees("the end of 64 MiB");

  const output = await tab.page.getByLabel("Standard output").textContent();

  assert(output.endsWith("the last line\n") && output.length <= 128 << 10);
  await tab.open(`job?id=${ids.dead}`);

  const [download] = await Promise.all([tab.page.waitForEvent("download"), tab.press("Save")]);

  assert.equal(statSync(await download.path()).size, Buffer.byteLength(text) + 1);
}

async function aHiddenTabRests(tab) {
  const { page } = tab;
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);

  await page.clock.install();
  await page.reload();
  await tab.open("jobs?name=meanwhile");
  await setHidden(true);
  await page.evaluate(() => {
    const { fetch } = window;

    window.asked = 0;
    window.fetch = (...args) => ++window.asked && fetch(...args);
  });
  ctl("submit", "meanwhile", "--task", "noop");
  await page.clock.fastForward("10:00");
  assert.equal(await page.evaluate("asked"), 0);
  await setHidden(false);
  await tab.sees("meanwhile", page.locator("table"));
}

async function itOutlastsTheSupervisor(tab) {
  ctl("stop", "--drain", "0s");
  await tab.sees("The supervisor is away");
  await tab.sees("meanwhile", tab.page.locator("table"));
  ctl("start");

  const { id } = ctl("submit", "meanwhile", "--task", "noop");

  await tab.seesNo("The supervisor is away");
  await tab.sees(new RegExp(`^#${id}$`));
}

async function aRevokedTokenIsSignedOut(tab) {
  await tab.changeTo(ctl("token", "create", "ops", "--role", "operate").token);
  await tab.press("Submit a task");
  await tab.sees("Params", tab.page.locator("dialog"));
  ctl("token", "revoke", "ops");
  await tab.sees("Your session has ended");
  await tab.signIn("--read-only");
  assert.equal(await tab.page.locator("dialog").count(), 0);
}

run(
  nothingIsShownWithoutSigningIn,
  usersTextStaysText,
  thePolicyStopsScriptsAndOtherSites,
  anotherSiteCanDoNothing,
  aHugeLogShowsItsEnd,
  aHiddenTabRests,
  itOutlastsTheSupervisor,
  aRevokedTokenIsSignedOut,
);
