// From a finding to its cause: source, assembly, memory, and a second capture.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { count, expect, ROOT, synth, test } from "./support/index.ts";

const BINARY = join(ROOT, "crates/synth/example/kernels");
const SOURCE = `${BINARY}.c`;

test("a finding leads to its source line", async ({ viewer, example: { capture, truth } }) => {
  await viewer.open(capture, BINARY, SOURCE);
  await viewer.click(
    viewer.panel("findings").getByRole("listitem").filter({ hasText: "patch_outliers" }).getByRole("button"),
  );
  await expect(viewer.page.getByRole("tab", { name: "Code" })).toHaveAttribute("aria-selected", "true");
  await expect(viewer.panel("source").locator("tr.marked")).toContainText("y[i] = fix[i] + x[i];");
  await expect(viewer.panel("assembly").locator("tr.marked")).toContainText(/(ld|st)1w \{z\d\.s\}/);

  const load = (await viewer.rows("assembly")).find((row) => row.Address === "990");
  expect(load?.Records).toBe(count(truth.by_pc["0xaaaac1230990"].records));

  await viewer.click(viewer.panel("source").getByText("if (x[i] > 1000000)"));
  await expect(viewer.panel("assembly").locator("tr.marked", { hasText: "988" })).toBeVisible();
  await viewer.expectEveryTabAccessible();
});

test("symbols can come later, and a broken binary leaves the capture open", async ({
  viewer,
  example: { capture, truth },
}) => {
  await viewer.open(capture);
  await viewer.tab("Hot spots");
  expect((await viewer.rows("missing-symbols"))[0].Module).toBe("kernels");

  await viewer.drop({ name: "kernels", buffer: Buffer.from("\x7fELF\x02\x01\x01") });
  await expect(viewer.page.getByText(/kernels.*cut off/)).toBeVisible();
  expect(await viewer.state()).toBe("ready");

  await viewer.drop(BINARY);
  const chase = (await viewer.rows("hot")).find((row) => row.Function === "chase");
  expect(chase?.Records).toBe(count(truth.by_function.chase.records));
  await viewer.click(viewer.panel("hot").getByText("chase", { exact: true }));
  await viewer.act("Code");
  await expect(viewer.panel("assembly")).toContainText("ldp x1, x2, [x1]");
  await expect(viewer.panel("source")).toContainText("Drop kernels.c");
  await viewer.drop(SOURCE);
  await expect(viewer.panel("source")).toContainText("sum += n->value;");
});

test("false sharing leads to the threads on the line, and on to the code", async ({ viewer, page }) => {
  // A table holds only the rows in view.
  await page.setViewportSize({ width: 1280, height: 1200 });
  await viewer.goto("example=sve");
  await viewer.click(
    viewer.panel("findings").getByRole("listitem").filter({ hasText: "False sharing" }).getByRole("button"),
  );
  expect(await viewer.rows("contended")).toMatchObject([{ Verdict: "false sharing", Threads: "4" }]);
  const offsets = new Set((await viewer.rows("line-accesses")).map((row) => `${row.Offset} ${row.Thread}`));
  expect([...offsets]).toEqual([1, 2, 3, 4].map((n) => `${8 * n} worker-${n} (${4100 + n})`));
  await viewer.panel("line-accesses").getByText("str x2, [x0]").first().dblclick();
  await expect(viewer.panel("source").locator("tr.marked")).toContainText("*slot += 1;");
});

test("the address heatmap zooms in and out", async ({ viewer, page, example: { capture } }) => {
  await viewer.open(capture);
  await viewer.tab("Memory");
  const panel = await viewer.show("addresses");
  await expect(panel).toContainText("Each row is 16.0 MiB");
  await page.mouse.dblclick(...(await viewer.point(panel, 0.02, 0.5)));
  await expect(panel).toContainText("Each row is 256.0 KiB");
  await viewer.click(panel.getByRole("button", { name: "All mappings" }));
  await expect(panel).toContainText("All accesses fall in one mapping");
});

test("a second run of the same program is within noise", async ({
  viewer,
  page,
  example: { capture, truth },
}, info) => {
  const baseline = info.outputPath("old.data");
  const old = synth(baseline, "spe-example", "--seed", "2");
  await viewer.open(capture, BINARY);
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Compare", exact: true }).click();
  await (await chooser).setFiles(baseline);
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Compare");
  await viewer.settle();
  const saxpy = (await viewer.rows("compare-rows")).find((row) => row.Function === "saxpy");
  const [before, after] = [old, truth].map((run) => (100 * run.by_function.saxpy.records) / run.totals.records);
  expect(saxpy).toMatchObject({ Baseline: `${before.toFixed(1)}%`, Now: `${after.toFixed(1)}%` });
  expect(saxpy?.["Δ Share"]).toMatch(/^\([+−]?\d\.\d pp\)$/);
  await viewer.expectAccessible();
});

test("captures that are dropped together are runs, and the odd one is named", async ({ viewer }, info) => {
  const paths = ["a", "b", "c", "d"].map((name) => info.outputPath(`${name}.data`));
  for (const seed of [1, 2, 3]) synth(paths[seed - 1], "spe-example", "--seed", String(seed));
  synth(paths[3], "spe", "--records", "2000");
  await viewer.open(...paths, BINARY);
  const all = paths.map((path) => JSON.parse(readFileSync(`${path}.truth.json`, "utf8")).totals.records);
  await expect(viewer.fact("Records")).toHaveText(count(all.reduce((sum, records) => sum + records)));
  await viewer.tab("Runs");
  await expect(viewer.panel("runs")).toContainText("Run 3: d.data is the odd one");
  await viewer.expectAccessible();
  await viewer.panel("runs").getByText("3: d.data").last().dblclick();
  await expect(viewer.fact("Records")).toHaveText("2,000");
});
