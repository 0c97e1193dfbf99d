// Clocks and scales for the benchmarks. Times are in milliseconds.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { Viewer } from "../support/index.ts";

export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The median of each measurement. They take turns, so that a slow spell of the machine hits all alike. */
export async function inTurns(rounds: number, ...measurements: (() => Promise<number> | number)[]): Promise<number[]> {
  const results: number[][] = measurements.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of measurements.entries()) results[index].push(await measure());
  }
  return results.map(median);
}

export function print(work: string, figure: number, goal: ["at least" | "at most", number], detail: string): void {
  const isMet = goal[0] === "at least" ? figure >= goal[1] : figure <= goal[1];
  const verdict = `${isMet ? "meets" : "MISSES"} ${goal.join(" ")}`;
  console.log(`${work.padEnd(52)} ${figure.toPrecision(3).padStart(7)}  ${verdict.padEnd(20)} ${detail}`);
}

export const ms = (time: number): string => `${Math.round(time).toLocaleString("en-US")} ms`;

/** A file that `synth` writes once for all benchmarks of a run, and its ground truth. */
export function input<Truth>(...args: string[]): { path: string; truth: Truth } {
  const path = join(process.env.BENCH_DIR ?? "", `${args.join("").replaceAll("--", "-")}.data`);
  if (!existsSync(path)) execFileSync("synth", [...args, path]);
  return { path, truth: JSON.parse(readFileSync(`${path}.truth.json`, "utf8")) };
}

export function timeProgram(program: string, ...args: string[]): number {
  const start = performance.now();
  execFileSync(program, args, { stdio: "ignore" });
  return performance.now() - start;
}

/** From the moment a fresh page is given a file until it is `ready`. */
export async function timeLoad(viewer: Viewer, ...paths: string[]): Promise<number> {
  await viewer.page.goto("about:blank");
  await viewer.goto();
  // A user takes longer than this to find the file.
  await viewer.page.waitForTimeout(1000);
  const clock = await viewer.page.evaluateHandle(() => {
    const time = new Promise<number>((done, fail) => {
      let start = 0;
      const begin = (event: Event) => {
        start = event.timeStamp;
      };
      addEventListener("change", begin, { capture: true });
      new MutationObserver(() => {
        if (document.body.dataset.state === "ready") done(performance.now() - start);
        if (document.body.dataset.state === "error") fail(new Error(document.body.textContent));
      }).observe(document.body, { attributes: true });
    });
    return { time };
  });
  await viewer.pick(...paths);
  const time = await clock.evaluate(({ time }) => time);
  await viewer.settle();
  return time;
}

/** From a change of the view until the page has its last answer. */
export async function timeView(viewer: Viewer, fragment: string): Promise<number> {
  return viewer.page.evaluate(async (fragment) => {
    const start = performance.now();
    let end = start;
    const observer = new MutationObserver(() => {
      end = performance.now();
    });
    observer.observe(document.body, { attributeFilter: ["data-busy"] });
    location.hash = fragment;
    for (let idle = 0; idle < 5 || end === start; ) {
      await new Promise(requestAnimationFrame);
      idle = "busy" in document.body.dataset ? 0 : idle + 1;
    }
    observer.disconnect();
    return end - start;
  }, fragment);
}

/** Only reading a file, in a worker, by the fastest means that Chromium has. */
export async function timeRead(page: Page, path: string): Promise<number> {
  await page.goto("about:blank");
  await page.setContent("<input type=file>");
  await page.locator("input").setInputFiles(path);
  return page.locator("input").evaluate((input: HTMLInputElement) => {
    const read = async ({ data }: MessageEvent<File>) => {
      const [start, reader] = [performance.now(), data.stream().getReader({ mode: "byob" })];
      for (let buffer = new ArrayBuffer(2 << 20); ; ) {
        const { done, value } = await reader.read(new Uint8Array(buffer));
        if (done) return postMessage(performance.now() - start);
        buffer = value.buffer;
      }
    };
    const worker = new Worker(URL.createObjectURL(new Blob([`onmessage = ${read}`])));
    worker.postMessage(input.files?.[0]);
    return new Promise<number>((done) => worker.addEventListener("message", ({ data }) => done(data)));
  });
}

/** The bytes of the worker's memory. It never shrinks, so this is the peak. */
export function peakMemory(page: Page): Promise<number> {
  return page.workers()[0].evaluate(async (module) => {
    const wasm = await import(new URL(module, location.href).href);
    return (await wasm.default()).memory.buffer.byteLength;
  }, "worker.js");
}
