// What the scripts share.  test_dashboard.py starts each, with droverctl's environment.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const given = JSON.parse(process.argv[2]);

/** On a busy machine answers are slow, and the page then rests for up to 30 s between reads. */
const PATIENCE = 90_000;

/** Runs droverctl, and returns its JSON: one value for each line. */
function ctlLines(...words) {
  const out = execFileSync("droverctl", ["--json", ...words.map(String)], { encoding: "utf8" });

  return out
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

const ctl = (...words) => ctlLines(...words)[0];

async function until(condition) {
  for (const deadline = Date.now() + PATIENCE; !(await condition()); ) {
    assert(Date.now() < deadline, `still not so: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

/** A page, and what a person does with one. */
class Tab {
  constructor(page) {
    this.page = page;
  }

  async signIn(...options) {
    await this.page.goto(ctl("web", ...options).url);
    await this.sees("Sign out");
  }

  async changeTo(token) {
    await this.press("Sign out", this.page);
    await this.page.getByLabel("token").fill(token);
    await this.press("Sign in");
    await this.sees("Sign out");
  }

  /** Goes to a screen, and waits until all of it is there. */
  async open(screen) {
    await this.page.evaluate(async (hash) => {
      if (location.hash === hash) return;
      location.hash = hash;
      await new Promise((resolve) => addEventListener("hashchange", () => setTimeout(resolve)));
    }, `#/${screen}`);
    await this.page.waitForFunction(() => !document.querySelector("[aria-busy]"), null, {
      polling: 20,
    });
  }

  sees(text, within = this.page) {
    return within.getByText(text).first().waitFor();
  }

  seesNo(text) {
    return this.page.getByText(text).first().waitFor({ state: "detached" });
  }

  /** All rows with the text, since doctor may come to mention the same thing as time passes. */
  row(text) {
    return this.page.locator("main tr, main li").filter({ hasText: text });
  }

  /** By the keyboard, which costs far less than the mouse does in a browser with no GPU. */
  press(label, within = this.page.locator("main")) {
    const exactly = new RegExp(`^${label}$`);
    const ready = "button:not([aria-disabled=true]), a";

    return within.locator(ready).filter({ hasText: exactly }).first().press("Enter");
  }

  /** Fills in the dialog, and presses its button. */
  async answer(label, fields = {}) {
    const dialog = this.page.locator("dialog");

    for (const [name, value] of Object.entries(fields))
      await dialog.getByLabel(name, { exact: true }).fill(value);
    await this.press(label, dialog);
  }

  async confirm(label, fields) {
    await this.answer(label, fields);
    await this.seesNoDialog();
  }

  async escape() {
    await this.page.keyboard.press("Escape");
    await this.seesNoDialog();
  }

  async seesNoDialog() {
    await this.page.locator("dialog").waitFor({ state: "detached" });
  }
}

/** Fails on any error in the page, any breach of its policy, and any request to another site. */
async function newTab(context, faults) {
  const page = await context.newPage();

  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script showed ${dialog.message()}`));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1")
      faults.push(`it asked for ${request.url()}`);
  });
  return new Tab(page);
}

/** Runs the functions in order, on one tab. */
async function run(...steps) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  const faults = [];
  const tab = await newTab(context, faults);

  for (const step of steps) {
    try {
      await step(tab, faults);
      assert.deepEqual(faults, []);
    } catch (error) {
      console.error(
        await tab.page.locator("body").innerText(),
        faults,
        `\nIn ${step.name}:`,
        error,
      );
      process.exitCode = 1;
      break;
    }
  }
  await browser.close();
}

/** Every screen, for a host from open_shop(). */
function screens(ids) {
  return [
    "",
    "jobs",
    `job?id=${ids.deploy}`,
    `job?id=${ids.import}`,
    "failures",
    "schedules",
    "schedule?name=weekly-digest",
    "services",
    "service?name=web",
    "hosts",
    "audit",
  ];
}

module.exports = { assert, ctl, ctlLines, given, run, screens, until };
