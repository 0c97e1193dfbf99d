// What the companion records and serves, opened in the page. The samples are real ones of cpu-clock.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestInfo } from "@playwright/test";
import { count, expect, programPath, ROOT, run, test, type Viewer } from "./support/index.ts";

const FIXTURES = join(ROOT, "crates/cli/tests/cli");

test.skip(process.platform !== "linux", "recording needs Linux");

/** Builds the workload and records it. Returns each function's samples as perf counts them. */
function record(info: TestInfo, capture: string): Map<string, number> {
  const [source, workload] = [info.outputPath("workload.c"), info.outputPath("workload")];
  copyFileSync(join(FIXTURES, "workload.c"), source);
  execFileSync("cc", ["-O1", "-g", "-pthread", "-Wl,--build-id", source, "-o", workload]);
  expect(spawnSync(programPath("auxscope"), ["record", "-e", "cpu-clock:u", "-o", capture, workload]).status).toBe(3);
  const script = execFileSync("perf", ["script", "-i", capture, "-F", "ip,sym"], { encoding: "utf8" });
  const names = ["burn_in_main", "burn_in_thread", "burn_in_child"];
  return new Map(names.map((name) => [name, script.split(` ${name}\n`).length - 1]));
}

async function expectFunctions(viewer: Viewer, samples: Map<string, number>): Promise<void> {
  await viewer.tab("Hot spots");
  for (const [name, amount] of samples) {
    expect(amount).toBeGreaterThan(20);
    const row = viewer.page.getByRole("row").filter({ hasText: name }).first();
    await expect(row.getByRole("cell", { name: count(amount), exact: true }).first()).toBeVisible();
  }
}

test("a packed recording names its functions after one drop", async ({ viewer }, info) => {
  const capture = info.outputPath("perf.data");
  const samples = record(info, capture);
  run("auxscope", "pack", capture);
  rmSync(info.outputPath("workload"));
  await viewer.drop(`${capture}.tar.gz`);
  await expectFunctions(viewer, samples);
});

test("view serves a recording with its binaries and sources", async ({ viewer, page }, info) => {
  const capture = info.outputPath("first run #1 & 100%.data");
  const samples = record(info, capture);
  const server = spawn(programPath("auxscope"), ["view", capture, "--sources", info.outputDir]);
  try {
    const [address] = await once(createInterface(server.stdout), "line");
    viewer.origins.push(new URL(address).origin);
    await page.goto(address);
    await expect(page.locator("body")).toHaveAttribute("data-state", "ready");
    await expect(page.getByRole("banner")).toContainText("first run #1 & 100%.data");
    await expectFunctions(viewer, samples);
    await page.reload();
    await expectFunctions(viewer, samples);
    await viewer.click(page.getByRole("row").getByText("burn_in_child").first());
    await viewer.act("Code");
    await expect(page.getByText("BURN(burn_in_child)").first()).toBeVisible();
  } finally {
    server.kill();
  }
});

test("a doctor's report shows its tests and remedies", async ({ viewer, page }, info) => {
  await viewer.open(join(FIXTURES, "stored/doctor.json"));
  expect(await viewer.rows("cores")).toMatchObject([{ Core: "Neoverse N1 r4p1" }]);
  await expect(viewer.panel("quirk-spe-missing")).toContainText("arm_spe_pmu");
  await viewer.expectAccessible();

  writeFileSync(info.outputPath("here.json"), run("auxscope", "doctor", "--json"));
  await viewer.open(info.outputPath("here.json"));
  await expect(page.getByRole("banner")).toContainText("here.json");
  expect((await viewer.rows("checks"))[0]).toMatchObject({ Test: "Software sampling", Result: "works" });
});

test("a dump from stat opens with its core's table and no question", async ({ viewer, page }) => {
  await viewer.open(join(FIXTURES, "stored/counters.csv"));
  await expect(page.getByRole("banner").getByRole("combobox", { name: "Core" })).toHaveValue("Neoverse N1 r4p1");
  await expect(viewer.fact("Instructions per cycle")).toHaveText("1.00");
  await viewer.tab("Counters");
  await expect(await viewer.show("metrics")).toContainText("Formulas: Neoverse N1");
});
