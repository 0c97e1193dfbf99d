// Intel PT: the speed of following flow, size and growth. docs/performance.md has the figures.

import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { count, expect, test, type Viewer } from "../support/index.ts";
import { input, inTurns, ms, peakMemory, print, timeLoad, timeProgram, timeView } from "./measure.ts";

const INSTRUCTIONS = 400_000_000;

const beside = (name: string): string => join(process.env.BENCH_DIR ?? "", name);

/** `synth` leaves the program's binary beside the trace. */
function trace(program: string, timing: string, instructions: number, ...more: string[]) {
  const args = ["--program", program, "--timing", timing, "--instructions", String(instructions), ...more];
  return { ...input<{ instructions: number }>("pt", ...args), binary: beside(program) };
}

type Trace = ReturnType<typeof trace>;

async function load(viewer: Viewer, { path, binary, truth }: Trace): Promise<number> {
  const time = await timeLoad(viewer, path, binary);
  await expect(viewer.fact("Instructions")).toHaveText(count(truth.instructions));
  return time;
}

for (const program of ["server", "branchy"]) {
  for (const timing of ["mtc", "cyc"]) {
    test(`${program} with ${timing} against libipt`, async ({ viewer }) => {
      const [data, raw] = [trace(program, timing, INSTRUCTIONS), trace(program, timing, INSTRUCTIONS, "--raw")];
      const ourArgs = ["report", "--json", data.path, "--binary", data.binary];
      const theirArgs = ["count", raw.path, raw.binary, "0", String(statSync(raw.binary).size), "0x400000"];
      const output = (name: string, args: string[]) => JSON.parse(execFileSync(name, args, { encoding: "utf8" }));
      expect(output("auxscope", ourArgs).pt.instructions).toBe(data.truth.instructions);
      expect(output(beside("libipt"), theirArgs)).toBe(data.truth.instructions);
      const [libipt, native, wasm] = await inTurns(
        3,
        () => timeProgram(beside("libipt"), ...theirArgs),
        () => timeProgram("auxscope", ...ourArgs),
        () => load(viewer, data),
      );
      const work = `${program}, ${timing.toUpperCase()}`;
      print(`libipt / auxscope report: ${work}`, libipt / native, ["at least", 2], `${ms(libipt)} / ${ms(native)}`);
      print(`libipt / drop to ready: ${work}`, libipt / wasm, ["at least", 1], `${ms(libipt)} / ${ms(wasm)}`);
    });
  }
}

test("500 MB", async ({ viewer, page }) => {
  const busy = (instructions: number) => trace("server", "cyc", instructions, "--threads", "8", "--cpus", "4");
  const perByte = 1e8 / statSync(busy(1e8).path).size;
  const [small, large] = [50.5e6, 505e6].map((bytes) => busy(Math.round(bytes * perByte)));
  const size = statSync(large.path).size;
  expect(size).toBeGreaterThan(500e6);

  const walk = async (): Promise<number> => {
    const [, length, milli] = /over ([\d.]+) (m?)s/.exec(await viewer.panel("pt-tiles").innerText()) ?? [];
    const [len, times] = [Number(length) * (milli ? 1e6 : 1e9), [] as number[]];
    await timeView(viewer, "tab=calls");
    // Halve the window down to a few calls, with a pan at each level.
    for (let width = len / 2; width > 200; width /= 2) {
      for (const start of [len / 3, len / 3 + width / 4]) {
        times.push(await timeView(viewer, `tab=calls&zoom=${Math.round(start)}-${Math.round(start + width)}`));
      }
    }
    return times.reduce((sum, time) => sum + time) / times.length;
  };
  const measure = async (trace: Trace) => {
    const time = await load(viewer, trace);
    return { time, zoom: await walk(), peak: await peakMemory(page) };
  };
  const [tenth, whole] = [await measure(small), await measure(large)];
  const detail = `${count(whole.peak >>> 20)} MiB, ${count(large.truth.instructions)} instructions`;
  print("peak bytes for each byte of trace, 500 MB", whole.peak / size, ["at most", 2], detail);
  for (const [work, key, goal] of [
    ["drop to ready", "time", 11],
    ["pan or zoom", "zoom", 1.5],
  ] as const) {
    const times = `${ms(whole[key])} / ${ms(tenth[key])}`;
    print(`${work}, 500 MB of PT / a tenth of it`, whole[key] / tenth[key], ["at most", goal], times);
  }
});
