// Exploring Intel PT, from a whole trace to one call.

import { readFileSync } from "node:fs";
import { count, expect, run, synth, test, type Viewer } from "./support/index.ts";

test.skip(process.platform !== "linux" || process.arch !== "x64", "Intel PT is made by single-stepping x86-64 code");

interface Truth {
  instructions: number;
}

function width(viewer: Viewer): number {
  const [start, end] = (viewer.view().get("zoom") ?? "0-Infinity").split("-").map(Number);
  return end - start;
}

test("a trace is zoomed from the whole to one call", async ({ viewer, page }, info) => {
  run("synth", "pt-example", info.outputPath());
  const truth: Truth = JSON.parse(readFileSync(info.outputPath("perf.data.truth.json"), "utf8"));

  await viewer.open(info.outputPath("perf.data"));
  expect((await viewer.rows("pt-needs")).map((row) => row.Path)).toEqual(["/opt/synthetic/server"]);
  await viewer.open(info.outputPath("server"), info.outputPath("server.c"));
  await expect(viewer.fact("Instructions")).toHaveText(count(truth.instructions));
  await expect(viewer.panel("pt-needs")).toHaveCount(0);

  await viewer.tab("Calls");
  const flame = viewer.panel("pt-flame").getByRole("img");
  const [x, top] = await viewer.point(flame, 0.227, 0);
  // Under the ruler lie _start, main, serve and the requests.
  const row = (depth: number) => top + 20 + 18 * depth + 9;
  await page.mouse.move(x, row(2));
  await expect(page.getByRole("tooltip")).toContainText("serve");
  while (width(viewer) > 3000) {
    const before = width(viewer);
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -300);
    await page.keyboard.up("Control");
    await expect.poll(() => width(viewer)).toBeLessThan(before);
    await viewer.settle();
  }

  await page.mouse.click(x, row(3));
  await viewer.settle();
  const name = viewer.view().get("select.function") ?? "";
  expect(["handle_request", "write_reply"]).toContain(name);
  expect((await viewer.rows("pt-instructions")).map((line) => line.Location)).toContain(name);

  await page.keyboard.down("Shift");
  await page.mouse.click(...([x, (await viewer.point(flame, 0, 0))[1] - top + row(3)] as const));
  await page.keyboard.up("Shift");
  await expect.poll(() => viewer.view().get("zoom")).toBe(viewer.view().get("call")?.split(":")[1]);
});

test("the example's slowest call is found and read", async ({ viewer }) => {
  await viewer.goto("example=pt&tab=calls&function=cache_grow");
  await expect(viewer.panel("pt-durations")).toContainText("Calls of cache_grow");
  await viewer.click(viewer.panel("pt-durations").getByRole("button", { name: "Slowest call" }));
  expect(width(viewer)).toBeLessThan(100_000);
  expect((await viewer.rows("pt-instructions")).map((line) => line.Location)).toContain("cache_grow");
  await viewer.click(viewer.panel("pt-durations").getByRole("button", { name: "Code" }));
  const source = await viewer.rows("source");
  expect(Number(source.find((line) => line.Source.includes("cache_size *= 2"))?.Executed)).toBeGreaterThan(0);
  await viewer.expectEveryTabAccessible();
});

test("a function's slow calls are explained, and p99 is a click away", async ({ viewer, page }) => {
  // A table holds only the rows in view.
  await page.setViewportSize({ width: 1280, height: 2400 });
  await viewer.goto("example=pt&tab=slow");
  expect((await viewer.rows("slow-functions")).map((row) => row.Function)).toContain("cache_insert");
  await viewer.goto("example=pt&tab=slow&function=cache_insert");
  await expect(viewer.panel("slow-causes")).toContainText("more is spent in cache_grow");
  await viewer.click(viewer.panel("slow-durations").getByRole("button", { name: "Show p99" }));
  expect((await viewer.rows("pt-instructions")).map((line) => line.Location)).toContain("cache_grow");
});

test("a raw stream asks for its timing values and its base", async ({ viewer, page }, info) => {
  const truth = synth<Truth>(info.outputPath("trace.pt"), "pt", "--program", "server32", "--raw");
  await viewer.open(info.outputPath("trace.pt"), info.outputPath("server32"));
  await expect(viewer.fact("Instructions")).toHaveText(count(truth.instructions));
  await expect(viewer.fact("Traced time")).toContainText("ticks");
  const enter = async (label: string, value: string) => {
    await page.getByLabel(label, { exact: true }).fill(value);
    await viewer.press("Enter");
  };
  await enter("MTC period", "3");
  await enter("TSC:ART ratio", "308:2");
  await enter("Maximum non-turbo ratio", "37");
  await expect(viewer.fact("Traced time")).toContainText("µs");
  await enter("server32", "0x10000000");
  await expect(viewer.panel("pt-needs")).toContainText("the program");
});
