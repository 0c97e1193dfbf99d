// Counter dumps: pasting, the core picker, the heatmap, the event tables and a comparison.

import { readFileSync } from "node:fs";
import { count, expect, run, test, type Viewer } from "./support/index.ts";

// Invented counts, for which an N2 is 17.5% front-end bound up to r0p2 and 37.5% from r0p3.
const N2 = `$ perf stat -e cycles,r3f,r3e,r3d,r3a,r3b,r10 ./solver

 Performance counter stats for './solver':

     1.000.000.000      cycles
     3.500.000.000      stall_slot
     1.900.000.000      stall_slot_frontend
     1.600.000.000      stall_slot_backend
     2.250.000.000      op_retired
     2.500.000.000      op_spec
         5.000.000      br_mis_pred
   <not supported>      l3d_cache

       0,400000000 seconds time elapsed
`;
const CPUINFO = "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: 0xd49\nCPU revision\t: 3\n";

const picker = (viewer: Viewer, label = "Core") => viewer.page.getByLabel(label, { exact: true });

async function type(viewer: Viewer, label: string, text: string): Promise<void> {
  await picker(viewer, label).fill(text);
  await viewer.press("Enter");
}

async function row(viewer: Viewer, panel: string, name: string): Promise<Record<string, string> | undefined> {
  return (await viewer.rows(panel)).find((row) => Object.values(row).includes(name));
}

test("a pasted dump asks for its core, and shows both revisions until it is told", async ({ viewer }) => {
  await viewer.paste(N2);
  expect(await viewer.state()).toBe("ready");
  expect(await row(viewer, "counts", "stall_slot")).toMatchObject({ Count: "3,500,000,000" });
  expect(await row(viewer, "counts", "l3d_cache")).toMatchObject({ Count: "not supported" });
  const banners = viewer.page.getByRole("region", { name: "What affects the figures" });
  await expect(banners).toContainText("does not say which core");

  await viewer.tab("Counters");
  await type(viewer, "Core", "neoverse n9");
  await expect(picker(viewer)).toHaveValue("neoverse n9");
  await expect(picker(viewer)).toHaveAccessibleDescription(/is ignored/);
  await expect(banners).not.toContainText("is ignored");
  await viewer.expectAccessible();
  await type(viewer, "Core", "n2");
  await expect(picker(viewer)).toHaveValue("Neoverse N2");
  expect(await row(viewer, "metrics", "frontend_bound")).toMatchObject({
    "r0p0–r0p2": "17.5%",
    "r0p3 and later": "37.5%",
  });
  await viewer.expectAccessible();

  await type(viewer, "Core", "0x410fd492");
  expect(await row(viewer, "metrics", "frontend_bound")).toMatchObject({ Value: "17.5%" });

  await picker(viewer).focus();
  await viewer.paste(CPUINFO);
  await expect(picker(viewer)).toHaveValue("Neoverse N2 r0p3");
  await expect(banners).toBeHidden();
  await viewer.panel("metrics").getByText("37.5%").hover();
  await expect(viewer.page.getByRole("tooltip")).toContainText("STALL_SLOT_FRONTEND = 1,900,000,000");
});

test("a pasted error message is refused with its remedy", async ({ viewer, page }) => {
  await viewer.paste("Error:\nAccess to performance monitoring and observability operations is limited.\n");
  expect(await viewer.state()).toBe("error");
  await expect(page.getByRole("alert")).toContainText("perf_event_paranoid");
});

test("filtering to a cell of the heatmap recomputes the metrics for that CPU and time", async ({
  viewer,
  page,
}, info) => {
  const path = info.outputPath("solver.csv");
  run("synth", "dump", "--cpus", "8", "--intervals", "20", path);
  const rows = readFileSync(path, "utf8")
    .split("\n")
    .map((line) => line.split(","));
  const sum = (event: string, keep: (row: string[]) => boolean) =>
    rows.filter((row) => row[4] === event && keep(row)).reduce((sum, row) => sum + Number(row[2]), 0);

  await viewer.open(path);
  await expect(picker(viewer)).toHaveValue("Neoverse V2 r0p1");
  await viewer.expectEveryTabAccessible();
  await viewer.tab("Counters");
  expect(await row(viewer, "counts", "cycles")).toMatchObject({ Count: count(sum("cycles", () => true)) });

  await viewer.choose("Colour", "ipc", await viewer.show("counter-heatmap"));
  await page.mouse.click(...(await viewer.point(viewer.panel("counter-heatmap"), 0.5, 0.4)));
  await viewer.act("Filter to");
  const [start, end] = (viewer.view().get("time") ?? "").split("-").map((ns) => Number(ns) / 1e9);
  const inCell = ([time, cpu]: string[]) =>
    cpu === `CPU${viewer.view().get("cpu")}` && Number(time) - 0.05 > start && Number(time) - 0.05 < end;
  expect(rows.filter(inCell)).toHaveLength(20);
  expect(await row(viewer, "counts", "cycles")).toMatchObject({ Count: count(sum("cycles", inCell)) });
  const ipc = await row(viewer, "metrics", "ipc");
  expect(Number(ipc?.Value)).toBeCloseTo(sum("instructions", inCell) / sum("cycles", inCell), 2);

  await viewer.tab("SVE");
  const full = (100 * sum("sve_pred_full_spec", inCell)) / sum("sve_pred_spec", inCell);
  await expect(viewer.fact("Full predicates")).toHaveText(`${full.toFixed(1)}%`);
});

test("the event tables work with no file", async ({ viewer, page }) => {
  await viewer.click(page.getByRole("button", { name: /Event tables/ }));
  await type(viewer, "Core", "Neoverse V1 r1p1");
  await expect(viewer.fact("MIDR")).toHaveText("0x411fd401");
  await expect(viewer.fact("SVE")).toHaveText("256 bits");

  await page.getByRole("searchbox").fill("sve_pred_full");
  await expect.poll(() => viewer.rows("events")).toMatchObject([{ Code: "0x8076" }]);
  await page.getByRole("searchbox").fill("");

  await viewer.choose("Show", "Metrics");
  await viewer.click(page.getByRole("button", { name: "None" }));
  await viewer.click(viewer.panel("metric-list").getByText("ipc", { exact: true }));
  await expect(viewer.panel("command")).toContainText("-e '{cycles,r8}'");
  await viewer.expectAccessible();

  await type(viewer, "Compare with", "v2");
  expect(await row(viewer, "core-differences", "SVE")).toMatchObject({
    "Neoverse V1": "256 bits",
    "Neoverse V2": "128 bits",
  });
});

test("a core that was only looked up does not override the next dump's own", async ({ viewer, page }) => {
  await viewer.click(page.getByRole("button", { name: /Event tables/ }));
  await type(viewer, "Core", "Neoverse N2 r0p0");
  await viewer.open({ name: "stat.txt", buffer: Buffer.from(N2 + CPUINFO) });
  await expect(picker(viewer)).toHaveValue("Neoverse N2 r0p3");
  await viewer.tab("Counters");
  expect(await row(viewer, "metrics", "frontend_bound")).toMatchObject({ Value: "37.5%" });
});

test("a second dump is compared", async ({ viewer, page }) => {
  const file = (instructions: number) => ({
    name: `${instructions}.csv`,
    mimeType: "text/csv",
    buffer: Buffer.from(`1000,,cycles,0.10%,4,100.00,,\n${instructions},,instructions,0.10%,4,100.00,,\n`),
  });
  await viewer.open(file(3000));
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Compare" }).click();
  await (await chooser).setFiles(file(2000));
  await viewer.tab("Compare");
  expect(await row(viewer, "metric-changes", "ipc")).toMatchObject({ Change: "+50.0%", Noise: "beyond noise" });
});

test("a pasted pass fills the tree, and the core outlives the dump", async ({ viewer }) => {
  await viewer.paste(N2);
  await type(viewer, "Core", "n2 r0p3");
  await viewer.tab("Counters");
  await expect(await viewer.show("topdown-next")).toContainText("look inside frontend_bound");

  const rows = "  1000000000  cycles\n  2000000000  r8\n  60000000  r1\n  1000000  r35\n";
  await viewer.paste(` Performance counter stats for './solver':\n\n${rows}`);
  expect(await row(viewer, "topdown-tree", "l1i_cache_mpki")).toMatchObject({ Value: "30.00" });
  await expect(viewer.panel("topdown-next")).toContainText("perf record -e");

  await viewer.paste(N2.replaceAll("solver", "other"));
  await expect(picker(viewer)).toHaveValue("Neoverse N2 r0p3");
});

test("a baseline is pasted, and the sides swapped", async ({ viewer, page }) => {
  const counts = (cycles: number) => `${cycles},,cycles,4,100.00,,\n900,,instructions,4,100.00,,\n`;
  await viewer.paste(counts(500));
  await viewer.press("b");
  await viewer.paste(counts(1000));
  await viewer.tab("Compare");
  expect(await row(viewer, "count-changes", "cycles")).toMatchObject({ Change: "-50.0%" });
  await viewer.click(page.getByRole("button", { name: "Swap with the baseline" }));
  expect(await row(viewer, "count-changes", "cycles")).toMatchObject({ Change: "+100.0%" });
});
