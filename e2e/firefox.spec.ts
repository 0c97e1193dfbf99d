// The same files in Firefox. Playwright drives only its own build of it, so this goes through WebDriver BiDi.

import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import puppeteer, { type Page } from "puppeteer-core";
import { count, expect, findProgram, run, test } from "./support/index.ts";
import { openShare, reportFile, reportLink } from "./support/sharing.ts";

const inFirefox = test.extend<{ firefox: Page }>({
  firefox: async ({ site }, use) => {
    const executablePath = findProgram("FIREFOX", ["firefox-esr", "firefox"]);
    const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: 0 });
    try {
      const page = await browser.newPage();
      const faults: unknown[] = [];
      page.on("pageerror", (error) => faults.push(error));
      page.setDefaultTimeout(0);
      await page.setViewport({ width: 1280, height: 720 });
      await page.goto(site);
      await use(page);
      expect(faults).toEqual([]);
    } finally {
      await browser.close();
    }
  },
});

const textOf = (page: Page) => () => page.$eval("body", (body) => body.textContent);

async function open(page: Page, ...paths: string[]): Promise<void> {
  await (await page.waitForSelector("input[type=file]"))?.uploadFile(...paths);
  await page.waitForSelector("[data-state=ready], [data-state=error]");
}

async function visitEveryTab(page: Page): Promise<void> {
  for (const id of await page.$$eval("[role=tab]", (tabs) => tabs.map((tab) => tab.id))) {
    await page.click(`#${id}`);
    await page.waitForSelector(`[data-state=ready] [aria-labelledby=${id}] .panel`);
  }
}

inFirefox("Firefox opens an SPE capture", async ({ firefox, example }) => {
  await open(firefox, example.capture, example.map);
  await expect.poll(textOf(firefox)).toContain(count(example.truth.totals.records));
  await visitEveryTab(firefox);
});

inFirefox("Firefox opens an Intel PT capture", async ({ firefox }, info) => {
  run("synth", "pt-example", info.outputPath());
  await open(firefox, info.outputPath("perf.data"), info.outputPath("server"));
  const { instructions } = JSON.parse(readFileSync(info.outputPath("perf.data.truth.json"), "utf8"));
  await expect.poll(textOf(firefox)).toContain(count(instructions));
  await visitEveryTab(firefox);
});

inFirefox("Firefox opens a counter dump", async ({ firefox }, info) => {
  const path = info.outputPath("counts.csv");
  writeFileSync(path, "2000000,,cycles,1000000,100.00,,\n3141592,,instructions,1000000,100.00,,\n");
  await open(firefox, path);
  await expect.poll(textOf(firefox)).toContain("3,141,592");
  await visitEveryTab(firefox);
});

inFirefox("Firefox opens a report link and a report file", async ({ firefox, viewer, example }) => {
  await viewer.open(example.capture, example.map);
  await openShare(viewer);
  for (const url of [await reportLink(viewer), pathToFileURL(await reportFile(viewer)).href]) {
    await firefox.goto(url);
    await firefox.waitForSelector("[data-state=ready] .report");
    await expect.poll(textOf(firefox)).toContain(count(example.truth.totals.records));
    await visitEveryTab(firefox);
  }
});
