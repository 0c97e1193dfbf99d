// A dump of 192 CPUs × 20 events × 600 intervals: growth, and what it costs to move around in it.

import { count, expect, test, type Viewer } from "../support/index.ts";
import { input, inTurns, median, ms, peakMemory, print, timeLoad, timeProgram, timeView } from "./measure.ts";

const dump = (intervals: number) =>
  input<{ rows: number; totals: Record<string, number> }>("dump", "--cpus", "192", "--intervals", String(intervals));

async function load(viewer: Viewer, intervals: number): Promise<number> {
  const { path, truth } = dump(intervals);
  const time = await timeLoad(viewer, path);
  await expect(viewer.panel("counts")).toContainText(count(truth.totals.cycles));
  return time;
}

test("growth in the companion", async () => {
  const report = (intervals: number) => () => timeProgram("auxscope", "report", dump(intervals).path);
  const [tenth, whole] = await inTurns(5, report(60), report(600));
  print("auxscope report, 2.3M rows / 230K", whole / tenth, ["at most", 11], `${ms(whole)} / ${ms(tenth)}`);
});

test("growth in the page", async ({ viewer, page }) => {
  const [tenth, whole] = await inTurns(
    5,
    () => load(viewer, 60),
    () => load(viewer, 600),
  );
  const bytes = Math.round((await peakMemory(page)) / dump(600).truth.rows);
  print(
    "Drop to ready, 2.3M rows / 230K",
    whole / tenth,
    ["at most", 11],
    `${ms(whole)} / ${ms(tenth)}, ${bytes} bytes a row`,
  );
});

test("panning and selecting against loading", async ({ viewer }) => {
  const whole = await load(viewer, 600);
  const moves = { "A pan": "zoom", "A pan, by CPU": "counter-tracks=place&zoom", "A selection": "time" };
  for (const [name, parameter] of Object.entries(moves)) {
    const times = [];
    for (let step = 0; step < 9; step++) {
      times.push(await timeView(viewer, `tab=counters&${parameter}=${step * 2e9}-${step * 2e9 + 20e9}`));
    }
    print(`${name} / drop to ready, 2.3M rows`, median(times) / whole, ["at most", 0.05], ms(median(times)));
  }
});
