// Captures shaped like those of real servers. Each test is named for its shape, so `--grep "shape: jit"` runs one.

import { rmSync } from "node:fs";
import { count, expect, type SpeTruth, test, type Viewer } from "../support/index.ts";
import { input, inTurns, median, ms, peakMemory, print, timeLoad, timeRead, timeView } from "./measure.ts";

const RECORDS = Number(process.env.BENCH_RECORDS ?? 10_000_000);
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
const TABS = ["hot", "sve", "memory", "branches", "records", "capture"];
/** Those that are worked out only when shown. */
const SUB_TABS = [
  "memory&panel=sources",
  "memory&panel=addresses",
  "memory&panel=patterns",
  "memory&panel=pages",
  "memory&panel=loads",
  "branches&panel=targets",
];
/** Of the JIT's evenly used PCs, chance leaves some out. */
const JIT_PCS = 0.6 * RECORDS * (1 - Math.exp(-1 / 0.6));

/** `goal` is the most that a load may take, in readings of the file. */
const SHAPES = {
  plain: { goal: 3, instructions: 100_000, mappings: 2 },
  wide: { goal: 3, instructions: 100_000, mappings: 2 },
  contended: { goal: 4, instructions: 2000, mappings: 2 },
  jit: { goal: 4, instructions: JIT_PCS, mappings: 2 },
  "sparse-jit": { goal: 4, instructions: JIT_PCS, mappings: 2 },
  churn: { goal: 4, instructions: 100_000, mappings: RECORDS / 10 },
};

const capture = (shape: string, records = RECORDS) =>
  input<SpeTruth & { last_ns: number }>("shape", shape, "--records", String(records));

async function load(viewer: Viewer, shape: string, records = RECORDS): Promise<number> {
  const { path, truth } = capture(shape, records);
  const time = await timeLoad(viewer, path);
  await expect(viewer.fact("Records")).toHaveText(count(records));
  await expect(viewer.panel("figures")).toContainText(`${count(truth.totals.total_latency)} in all`);
  return time;
}

/** Each is new, since a result is kept: `turn` varies it. */
function filters(shape: string, turn: number): Record<string, string> {
  const { truth } = capture(shape);
  const [len, cpus] = [truth.last_ns - truth.first_ns, Object.keys(truth.by_cpu).length];
  return {
    "half the CPUs": `cpu=${turn}-${turn + cpus / 2 - 1}`,
    "half the time": `time=${Math.round(len / 4) + turn}-${Math.round((len * 3) / 4)}`,
    "slow loads": `op=load&latency=${10 + turn}-`,
  };
}

/** The first answer of each tab, and each new filter with it open, by name. */
async function walk(viewer: Viewer, shape: string): Promise<Record<"tabs" | "filters", Map<string, number>>> {
  const times = { tabs: new Map<string, number>(), filters: new Map<string, number>() };
  for (const tab of [...TABS, ...SUB_TABS]) times.tabs.set(tab, await timeView(viewer, `tab=${tab}`));
  for (const [turn, tab] of ["overview", ...TABS].entries()) {
    await timeView(viewer, `tab=${tab}`);
    for (const [name, filter] of Object.entries(filters(shape, turn))) {
      times.filters.set(`${tab}, ${name}`, await timeView(viewer, `tab=${tab}&${filter}`));
    }
  }
  return times;
}

/** The names with their medians over the rounds, the slowest first. */
function slowest(rounds: Map<string, number>[]): [string, number][] {
  const of = (name: string): [string, number] => [name, median(rounds.map((round) => round.get(name) ?? 0))];
  return [...rounds[0].keys()].map(of).toSorted((a, b) => b[1] - a[1]);
}

let plainLoad: number | undefined;

for (const [shape, { goal, instructions, mappings }] of Object.entries(SHAPES)) {
  test(`shape: ${shape}`, async ({ viewer, page }) => {
    const walks: Awaited<ReturnType<typeof walk>>[] = [];
    let peak = 0;
    const [read, tenth, whole] = await inTurns(
      ROUNDS,
      () => timeRead(page, capture(shape).path),
      () => load(viewer, shape, RECORDS / 10),
      async () => {
        const time = await load(viewer, shape);
        walks.push(await walk(viewer, shape));
        peak = Math.max(peak, await peakMemory(page));
        return time;
      },
    );
    if (shape !== "plain") rmSync(capture(shape).path);
    plainLoad ??= shape === "plain" ? whole : (await inTurns(ROUNDS, () => load(viewer, "plain")))[0];

    print(`${shape}: drop to ready / reading only`, whole / read, ["at most", goal], `${ms(whole)} / ${ms(read)}`);
    print(`${shape}: drop to ready / a tenth of it`, whole / tenth, ["at most", 11], `${ms(whole)} / ${ms(tenth)}`);
    const [[tab, first]] = slowest(walks.map((it) => it.tabs));
    print(`${shape}: slowest tab / reading only`, first / read, ["at most", 2], `${tab}: ${ms(first)}`);
    // The slowest filter, and any other that misses.
    for (const [index, [name, time]] of slowest(walks.map((it) => it.filters)).entries()) {
      if (index > 0 && plainLoad / time >= 10) break;
      print(`${shape}: plain load / new filter`, plainLoad / time, ["at least", 10], `${name}: ${ms(time)}`);
    }
    const allowed = 32 * RECORDS + 48 * instructions + 64 * mappings;
    print(`${shape}: peak / allowed memory`, peak / allowed, ["at most", 1], `${count(peak >>> 20)} MiB`);
  });
}
