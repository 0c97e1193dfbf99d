// The heatmap, the timeline, the flame graph and the listings, by mouse and by keyboard.

import { renameSync } from "node:fs";
import type { Locator } from "@playwright/test";
import { expect, synth, test, type Viewer } from "./support/index.ts";

/** What a picture says that its rows are. */
const names = async (picture: Locator) => ((await picture.locator("canvas").textContent()) ?? "").split("\n");

async function at(viewer: Viewer, picture: Locator, x: number, y: number): Promise<[number, number]> {
  const [left, top] = await viewer.point(picture, 0, 0);
  return [left + x, top + y];
}

test("the SVE heatmap unfolds to instructions, and a cell opens its code", async ({ viewer, page }) => {
  await viewer.goto("example=sve&tab=sve");
  const map = viewer.panel("sve-heatmap").getByRole("img");
  const [worst] = await viewer.rows("not-full");
  expect((await names(map))[0]).toBe(worst.Function);

  await page.mouse.click(...(await at(viewer, map, 6, 30)));
  await expect.poll(async () => (await names(map))[1]).toMatch(/^kernels\.c:\d+$/);
  await page.mouse.move(0, 0);
  await map.focus();
  for (const key of ["ArrowDown", "ArrowDown", "Shift+Enter"]) await viewer.press(key);
  await expect.poll(async () => (await names(map))[2]).toContain(`${worst.Function}+0x`);

  await page.mouse.dblclick(...(await at(viewer, map, 60, 20 + 2.5 * 22)));
  await expect(page.getByRole("tab", { selected: true })).toHaveText("Code");
  await expect(viewer.panel("assembly").locator("tr.marked")).toHaveCount(1);
});

test("192 CPUs are in view at once, and can be pinned and expanded", async ({ viewer, page }, info) => {
  const capture = info.outputPath("perf.data");
  synth(capture, "shape", "wide", "--records", "60000");
  await viewer.open(capture);
  const tracks = page.getByRole("img", { name: "Timeline" });
  const scrolls = () => tracks.evaluate((it) => it.scrollHeight > it.clientHeight);
  expect([(await names(tracks)).length, await scrolls()]).toEqual([192, false]);

  await page.mouse.click(...(await at(viewer, tracks, 600, 20 + 100.5)));
  await expect.poll(() => viewer.view().get("pin")).toMatch(/^CPU (99|100|101)$/);
  await expect.poll(async () => (await names(tracks))[0]).toBe(`${viewer.view().get("pin")} (pinned)`);
  await page.mouse.move(0, 0);
  await tracks.focus();
  await viewer.press("ArrowDown");
  await viewer.press("Shift+Enter");
  expect(viewer.view().has("pin")).toBe(false);

  await viewer.click(page.getByRole("button", { name: "Expand" }));
  expect(await scrolls()).toBe(true);
});

test("the timeline's colours follow the tab, and its legend selects", async ({ viewer, page, example }) => {
  await viewer.open(example.capture, example.map);
  const legend = page.getByRole("group", { name: "Colours" });
  const picture = () => page.getByRole("img", { name: "Timeline" }).screenshot();
  const before = await picture();
  await viewer.click(legend.getByRole("button", { name: "chase" }));
  expect(viewer.view().get("select.function")).toBe("chase");
  expect((await picture()).equals(before)).toBe(false);
  const isCut = (names: Element[]) => names.some((it) => it.scrollWidth > it.clientWidth);
  expect(await legend.getByRole("button").evaluateAll(isCut)).toBe(false);
  await viewer.tab("SVE");
  await expect(legend.getByRole("button")).toHaveText(["full", "partial", "empty", "unpredicated"]);
});

test("a trace is coloured by what ran, and a box tells what it costs with its callees", async ({ viewer, page }) => {
  await viewer.goto("example=pt&tab=calls");
  const legend = page.getByRole("group", { name: "Colours" });
  await expect(legend.getByRole("button", { name: "quicksort" })).toBeVisible();
  await viewer.choose("Colour by", "Thread");
  await expect(legend.getByRole("button")).toHaveCount(3);

  const flame = (await viewer.show("pt-stacks-flame")).getByRole("img");
  await page.mouse.click(...(await at(viewer, flame, 3, 20 + 3.5 * 18)));
  await expect(viewer.details()).toContainText(/handle_request.*With its callees.*Callers.*serve.*Callees.*quicksort/);
  await viewer.expectAccessible();
  await page.mouse.move(0, 0);
  await flame.focus();
  for (const key of ["ArrowDown", "Enter"]) await viewer.press(key);
  expect(viewer.view().get("select.function")).not.toBe("handle_request");
});

test("a dump's CPUs are coloured by top-down category, or by predicate", async ({ viewer, page }) => {
  await viewer.goto("example=counters");
  const [tracks, legend] = [page.getByRole("img", { name: "Timeline" }), page.getByRole("group", { name: "Colours" })];
  expect(await names(tracks)).toHaveLength(16);
  await expect(legend).toContainText("Back-end bound");
  await viewer.choose("Counters", "Summed", page.getByRole("region", { name: "Time" }));
  expect((await names(tracks)).slice(0, 2)).toEqual(["Top-down", "ipc"]);
  await viewer.tab("SVE");
  await expect(legend.getByRole("button")).toHaveText(["full", "partial", "empty"]);
});

test("a flame graph selects, zooms in the address, and has its trees", async ({ viewer, page }, info) => {
  const [capture, map] = [info.outputPath("perf.data"), info.outputPath("perf-4100.map")];
  synth(capture, "chains", "--records", "3000", "--paths", "40");
  renameSync(`${capture}.map`, map);
  await viewer.open(capture, map);
  await viewer.tab("Calls");
  const flame = viewer.panel("stacks-flame").getByRole("img");
  const point = await at(viewer, flame, 3, 20 + 2.5 * 18);
  await page.mouse.move(...point);
  const [name] = (await page.getByRole("tooltip").innerText()).split("\n");
  await page.mouse.dblclick(...point);
  await viewer.settle();
  expect([viewer.view().get("select.function"), viewer.view().has("flame-zoom")]).toEqual([name, true]);
  await page.mouse.move(...(await viewer.point(flame, 0.95, 0).then(([x]) => [x, point[1]] as const)));
  await expect(page.getByRole("tooltip")).toContainText(name);
  await page.goBack();
  expect(viewer.view().has("flame-zoom")).toBe(false);

  await page.mouse.move(0, 0);
  await flame.focus();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Shift+Enter"]) await viewer.press(key);
  expect(viewer.view().has("flame-zoom")).toBe(true);
  for (const id of ["stacks-tree", "stacks-inverted"]) expect((await viewer.rows(id)).length).toBeGreaterThan(3);
});

test("listings are whole, coloured and linked, and N goes to the hot spot", async ({ viewer, page }) => {
  await viewer.goto("example=sve&tab=code&function=chase");
  const [source, assembly] = [viewer.panel("source"), viewer.panel("assembly")];
  const cut = (cells: Element[]) => cells.filter((it) => it.scrollWidth > it.clientWidth).length;
  expect(await page.locator("td.mono").evaluateAll(cut)).toBe(0);
  await expect(source.locator(".token-keyword").first()).toBeVisible();
  await expect(assembly.locator(".token-register").first()).toBeVisible();

  await viewer.press("n");
  const marked = assembly.locator("tr.marked");
  await expect(marked).toContainText(viewer.view().get("at")?.slice(2) ?? "no address");
  await marked.hover();
  const line = (await viewer.rows("assembly")).find((row) => `0x${row.Address}` === viewer.view().get("at"))?.Line;
  await expect(source.locator("tr.tied td").first()).toHaveText(line ?? "no line");
  await viewer.expectAccessible();
});
