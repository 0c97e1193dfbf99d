// SPE: speed, memory, size and growth. docs/performance.md has the figures.

import { execFileSync } from "node:child_process";
import { rmSync, statSync } from "node:fs";
import { count, expect, type SpeTruth, test, type Viewer } from "../support/index.ts";
import { input, inTurns, median, ms, peakMemory, print, timeLoad, timeProgram, timeRead, timeView } from "./measure.ts";
import { timePerfetto } from "./perfetto.ts";

const GIB = 2 ** 30 / 64;

const capture = (records: number) => input<SpeTruth & { last_ns: number }>("spe", "--records", String(records));

async function load(viewer: Viewer, records: number): Promise<number> {
  const { path, truth } = capture(records);
  const time = await timeLoad(viewer, path);
  await expect(viewer.fact("Records")).toHaveText(count(records));
  await expect(viewer.panel("figures")).toContainText(`${count(truth.totals.total_latency)} in all`);
  return time;
}

test("auxscope report against perf report", async () => {
  const { path, truth } = capture(1_000_000);
  const { spe } = JSON.parse(execFileSync("auxscope", ["report", "--json", path], { encoding: "utf8" }));
  expect(spe).toMatchObject({ records: truth.totals.records, total_latency: truth.totals.total_latency });
  const [ours, perf] = await inTurns(
    5,
    () => timeProgram("auxscope", "report", path),
    () => timeProgram("perf", "report", "--stdio", "--itrace=i1i", "--input", path),
  );
  print("perf report / auxscope report, 1M records", perf / ours, ["at least", 10], `${ms(perf)} / ${ms(ours)}`);
});

test("Parquet against CSV", async () => {
  const { path } = capture(4_000_000);
  const exported = (kind: string) => () => {
    rmSync(`${path}.${kind}`, { force: true });
    return timeProgram("auxscope", "export", path, "--as", kind, "-o", `${path}.${kind}`);
  };
  const [csv, parquet] = await inTurns(5, exported("records"), exported("parquet"));
  print("export as CSV / as Parquet, 4M records", csv / parquet, ["at least", 2], `${ms(csv)} / ${ms(parquet)}`);
  const [large, small] = ["records", "parquet"].map((kind) => statSync(`${path}.${kind}`).size);
  print("bytes of CSV / of Parquet, 4M records", large / small, ["at least", 5], `${count(large)} / ${count(small)}`);
  for (const kind of ["records", "parquet"]) rmSync(`${path}.${kind}`);
});

test("the page against Perfetto", async ({ viewer, browser }) => {
  const [ours, peer] = await inTurns(
    5,
    () => load(viewer, 1_000_000),
    async () => {
      const { time, records } = await timePerfetto(browser, capture(1_000_000).path);
      expect(records).toBe(1_000_000);
      return time;
    },
  );
  print("Perfetto / drop to ready, 1M records", peer / ours, ["at least", 10], `${ms(peer)} / ${ms(ours)}`);
});

test("1 GiB against reading it", async ({ viewer, page }) => {
  const [read, tenth, whole] = await inTurns(
    5,
    () => timeRead(page, capture(GIB).path),
    () => load(viewer, Math.round(GIB / 10)),
    () => load(viewer, GIB),
  );
  print("drop to ready / reading only, 1 GiB", whole / read, ["at most", 2], `${ms(whole)} / ${ms(read)}`);
  print("drop to ready, 1 GiB / a tenth of it", whole / tenth, ["at most", 11], `${ms(whole)} / ${ms(tenth)}`);
  for (const tab of await page.getByRole("tab").allInnerTexts()) await viewer.tab(tab);
  const peak = await peakMemory(page);
  print("peak bytes a record, 1 GiB, every tab", peak / GIB, ["at most", 32], `${count(peak >>> 20)} MiB`);
});

test("new filters", async ({ viewer }) => {
  const { truth } = capture(GIB);
  const len = truth.last_ns - truth.first_ns;
  const filters = {
    loads: "op=load",
    "L1 misses": "with=l1d_refill",
    "one thread": "thread=4107",
    "half the CPUs": "cpu=0-7",
    "half the time": `time=${Math.round(len / 4)}-${Math.round((len * 3) / 4)}`,
    "every record": "mode=user",
  };
  const [loads, times]: [number[], number[][]] = [[], []];
  for (let round = 0; round < 3; round++) {
    loads.push(await load(viewer, GIB));
    times.push([]);
    for (const fragment of Object.values(filters)) times[round].push(await timeView(viewer, fragment));
  }
  for (const [index, name] of Object.keys(filters).entries()) {
    const [time, whole] = [median(times.map((round) => round[index])), median(loads)];
    print(`load / new filter, 1 GiB: ${name}`, whole / time, ["at least", 20], `${ms(whole)} / ${ms(time)}`);
  }
});

test("selecting a row", async ({ viewer }) => {
  const busiest = Object.entries(capture(GIB).truth.by_pc).reduce((a, b) => (b[1].records > a[1].records ? b : a));
  const rows = { "an instruction": `pc=${busiest[0]}`, "a thread": "thread=4107", loads: "op=load" };
  const [loads, times]: [number[], number[][]] = [[], []];
  for (let round = 0; round < 3; round++) {
    loads.push(await load(viewer, GIB));
    times.push([]);
    for (const row of Object.values(rows)) times[round].push(await timeView(viewer, `select.${row}`));
  }
  for (const [index, name] of Object.keys(rows).entries()) {
    const [time, whole] = [median(times.map((round) => round[index])), median(loads)];
    print(`load / selection, 1 GiB: ${name}`, whole / time, ["at least", 20], `${ms(whole)} / ${ms(time)}`);
  }
});

test("pan and zoom", async ({ viewer }) => {
  const walk = async (records: number) => {
    await load(viewer, records);
    const { truth } = capture(records);
    const [len, times] = [truth.last_ns - truth.first_ns, [] as number[]];
    // Halve the window down to a few records, with a pan at each level.
    for (let width = len / 2; width > 2000; width /= 2) {
      for (const start of [len / 3, len / 3 + width / 4]) {
        times.push(await timeView(viewer, `zoom=${Math.round(start)}-${Math.round(start + width)}`));
      }
    }
    return times.reduce((sum, time) => sum + time) / times.length;
  };
  const [tenth, whole] = await inTurns(
    3,
    () => walk(Math.round(GIB / 10)),
    () => walk(GIB),
  );
  print("pan or zoom, 1 GiB / a tenth of it", whole / tenth, ["at most", 1.5], `${ms(whole)} / ${ms(tenth)}`);
});

test("5 GiB", async ({ viewer, page }) => {
  const time = await load(viewer, 5 * GIB);
  const peak = await peakMemory(page);
  print("peak bytes a record, 5 GiB", peak / (5 * GIB), ["at most", 32], `${count(peak >>> 20)} MiB, ${ms(time)}`);
  rmSync(capture(5 * GIB).path);
});
