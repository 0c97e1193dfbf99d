// Captures of `perf record --call-graph dwarf`, recorded here: the time to unwind them, and the page's memory.

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, ROOT, test } from "../support/index.ts";
import { median, ms, peakMemory, print, timeLoad } from "./measure.ts";

const MEGABYTES = process.env.DWARF_MB ?? "1000";
const FOLDER = process.env.BENCH_DIR ?? "";
const SOURCE = join(ROOT, "crates/views/tests/it/programs/busy.cpp");
const SCRIPT = `
import ast, json, pathlib, zlib
while True:
    for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py")):
        tree = ast.parse(path.read_bytes())
        compile(tree, path.name, "exec")
        zlib.compress(json.dumps(ast.dump(tree)).encode())`;

/** The system's own programs, which have no frame pointers. Each has random input, and runs until perf stops it. */
const WORKLOADS = {
  // Many processes, much code, and deep stacks that are full of pointers.
  "a compiler": ["sh", "-ec", `while :; do c++ -O2 -S '${SOURCE}' -o /dev/null; done`],
  "an interpreter": ["/usr/bin/python3", "-c", SCRIPT],
  // A few frames, so perf has little to do.
  "a compressor": ["gzip"],
};

const mb = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;

function record(name: string, command: string[]): string {
  const path = join(FOLDER, `${name}.data`);
  if (existsSync(path)) return path;
  const options = `-q -N -e cpu-clock:u -F 4000 -m 8M --call-graph dwarf --max-size ${MEGABYTES}000000B`.split(" ");
  const { stderr } = spawnSync("perf", ["record", ...options, "-o", path, "--", ...command], {
    stdio: [openSync("/dev/urandom", "r"), "ignore", "pipe"],
  });
  expect(String(stderr)).toContain("size limit reached");
  return path;
}

/** Runs a report. Gives its elapsed and CPU time, and the percentage of stacks that it followed to the program's start. */
function timeReport(...command: string[]): { elapsed: number; cpu: number; whole: number } {
  const script = 'TIMEFORMAT="%R %U %S"; time "$@" 2>/dev/null';
  const { status, stdout, stderr } = spawnSync("bash", ["-c", script, "-", ...command], { maxBuffer: 1 << 30 });
  expect(status).toBe(0);
  const [elapsed, user, system] = String(stderr).split(" ").map(Number);
  const start = /^ *([\d.]+)% .*\] __libc_start_main|^ *__libc_start_main\S* +([\d.]+)%/m.exec(String(stdout));
  return { elapsed: 1000 * elapsed, cpu: 1000 * (user + system), whole: Number(start?.[1] ?? start?.[2] ?? 0) };
}

for (const [name, workload] of Object.entries(WORKLOADS)) {
  test(`${name} in the companion`, () => {
    const path = record(name, workload);
    const rounds = Array.from({ length: 3 }, () => [
      timeReport("perf", "report", "-i", path, "--stdio", "--children", "--no-inline"),
      timeReport("auxscope", "report", path, "--tab", "calls", "--set", "frames=function"),
    ]);
    const both = (figure: "elapsed" | "cpu" | "whole") =>
      [0, 1].map((side) => median(rounds.map((round) => round[side][figure])));
    const whole = both("whole");
    for (const clock of ["elapsed", "cpu"] as const) {
      const [theirs, ours] = both(clock);
      const detail = `${ms(theirs)} / ${ms(ours)}; whole stacks ${whole[0]}% / ${whole[1]}%`;
      print(`perf / auxscope report, ${clock}, ${name}`, theirs / ours, ["at least", 10], detail);
    }
    // Ending stacks early would be quick too.
    expect(whole[1]).toBeGreaterThan(Math.max(90, whole[0] - 1));
  });

  test(`${name} in the page`, async ({ viewer, page }) => {
    const path = record(name, workload);
    const report = JSON.parse(execFileSync("auxscope", ["report", "--json", path], { maxBuffer: 1 << 28 }).toString());
    const mapped: string[] = report.modules.map((module: { path: string }) => module.path);
    const binaries = mapped.filter((file) => file.startsWith("/") && existsSync(file));
    const time = await timeLoad(viewer, path);
    await viewer.open(...binaries);
    await viewer.tab("Calls");
    expect((await viewer.rows("stacks-ends")).map((row) => row.End)).toContain("Complete");
    // The binaries are counted too, since only parts of them are in memory.
    const [memory, size] = [await peakMemory(page), statSync(path).size];
    const detail = `${mb(memory)} / ${mb(size)}, ready in ${ms(time)}`;
    print(`Memory / the file, ${name}`, memory / size, ["at most", 0.25], detail);
  });
}

test("a binary in the page", async ({ viewer, page }) => {
  const path = join(FOLDER, "with-dwarf");
  // With its own copy of the C++ library's templates in each unit, as a large program has.
  const units = Array.from({ length: 600 }, (_, unit) => `${unit}.o`);
  const build = `c++ -O2 -g -c '${SOURCE}' -o busy.o; c++ -O2 -DLIBRARY -c '${SOURCE}' -o library.o
    for unit in ${units.join(" ")}; do cp busy.o $unit; done
    c++ -Wl,--allow-multiple-definition library.o ${units.join(" ")} -o '${path}'`;
  execFileSync("sh", ["-ec", build], { cwd: FOLDER });
  const capture = join(FOLDER, "with-dwarf.data");
  spawnSync("perf", ["record", "-q", "-N", "-e", "cpu-clock:u", "-o", capture, path]);
  await timeLoad(viewer, capture);
  const [before, size] = [await peakMemory(page), statSync(path).size];
  await viewer.open(path);
  for (const [need, tab, goal] of [
    ["names", "Hot spots", 0.25],
    ["code and lines", "Code", 1],
  ] as const) {
    await viewer.tab(tab);
    await expect(page.getByText("shapes::").first()).toBeVisible();
    const memory = (await peakMemory(page)) - before;
    print(`Memory / a binary, for ${need}`, memory / size, ["at most", goal], `${mb(memory)} / ${mb(size)}`);
  }
});
