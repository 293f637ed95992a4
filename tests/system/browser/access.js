// Who can use the page, and how: any eyes, the keyboard, a phone, and a token that only reads.
const axe = require("axe-core");
const { assert, ctl, given: ids, run, screens } = require("./common");

async function checkWithAxe(tab, options = {}) {
  if (!(await tab.page.evaluate("window.axe !== undefined"))) await tab.page.evaluate(axe.source);

  const found = await tab.page.evaluate(async (options) => {
    const { violations } = await window.axe.run({ resultTypes: ["violations"], ...options });

    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .map(
        ({ id, nodes }) => `${location.hash} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
      );
  }, options);

  assert.deepEqual(found, []);
}

async function axeFindsNothingSerious(tab) {
  await tab.page.goto(ids.url);
  await tab.sees("Sign in to Drover");
  await checkWithAxe(tab);
  await tab.signIn();
  // Long lists are cut short, since their rows are alike and costly to check.
  const shorter = { jobs: "jobs?queue=default", audit: `audit?job=${ids.deploy}` };

  for (const screen of screens(ids)) {
    await tab.open(shorter[screen] ?? screen);
    await checkWithAxe(tab);
  }
  await tab.open("jobs?name=import");
  await tab.press("Submit a task");
  await tab.sees("Params", tab.page.locator("dialog"));
  await checkWithAxe(tab);
  await tab.escape();
  await tab.page.emulateMedia({ colorScheme: "dark" });
  for (const screen of ["", shorter.jobs, `job?id=${ids.import}`]) {
    await tab.open(screen);
    await checkWithAxe(tab, { runOnly: ["color-contrast"] });
  }
}

async function shortcutsWork(tab) {
  await tab.page.keyboard.type("gj");
  await tab.sees("All that match");
  await tab.page.keyboard.type("jjx");
  await tab.sees("1 selected");
  await tab.page.keyboard.press("Enter");
  await tab.sees("Timeline");
  await tab.page.keyboard.type("gf");
  await tab.sees("dead jobs");
  await tab.page.keyboard.type("/gj\n");
  await tab.page.waitForURL(/failures\?name=gj$/);
}

async function aReaderOnAPhoneSeesAllAndChangesNothing(tab) {
  const harmless = ["Sign out", "Keyboard", "Filter", "Search", "Save"];

  await tab.page.setViewportSize({ width: 360, height: 640 });
  await tab.changeTo(ids.readToken);
  for (const screen of screens(ids)) {
    await tab.open(screen);

    const buttons = await tab.page.locator("button, [type=checkbox]").allTextContents();

    assert.deepEqual(
      buttons.filter((label) => !harmless.includes(label)),
      [],
      screen,
    );
    assert.deepEqual(await tab.page.locator(".notice.bad").allTextContents(), [], screen);
    assert(
      await tab.page.evaluate(() =>
        [document.documentElement, ...document.querySelectorAll(".card")].every(
          (box) => box.scrollWidth <= box.clientWidth,
        ),
      ),
      `${screen} is too wide`,
    );
  }
}

async function aBoundedTokenStartsAtItsJobs(tab) {
  await tab.open("");
  await tab.changeTo(ctl("token", "create", "mail", "--role", "read", "--queue", "mail").token);
  await tab.sees("send-receipt", tab.page.locator("table"));
  assert.deepEqual(await tab.page.getByLabel("Sections").locator("a").allTextContents(), [
    "Jobs",
    "Failures",
  ]);
}

run(
  axeFindsNothingSerious,
  shortcutsWork,
  aReaderOnAPhoneSeesAllAndChangesNothing,
  aBoundedTokenStartsAtItsJobs,
);
