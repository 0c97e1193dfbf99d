// What every test imports. A test also fails on an error in the page, or on a request to another origin.

import { renameSync } from "node:fs";
import { join } from "node:path";
import { test as base, expect } from "@playwright/test";
import sirv from "sirv";
import { ROOT, type SpeTruth, synth } from "./programs.ts";
import { serve } from "./server.ts";
import { Viewer } from "./viewer.ts";

export * from "./programs.ts";
export * from "./server.ts";
export * from "./viewer.ts";
export { expect };

/** `synth spe-example`, with the perf map that names its functions. */
export interface Example {
  capture: string;
  map: string;
  truth: SpeTruth;
}

export const test = base.extend<{ viewer: Viewer; example: Example }, { site: string }>({
  site: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    ({}, use) => serve(sirv(join(ROOT, "dist"), { dev: true }), (origin) => use(`${origin}/`)),
    { scope: "worker" },
  ],

  viewer: async ({ page, context, site }, use) => {
    const viewer = new Viewer(page, site);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    context.on("request", (request) => {
      const url = new URL(request.url());
      const isForeign = url.protocol.startsWith("http") && !viewer.origins.includes(url.origin);
      if (isForeign || request.method() !== "GET") faults.push(`${request.method()} ${url}`);
    });
    await viewer.goto();
    await use(viewer);
    expect(faults).toEqual([]);
  },

  // biome-ignore lint/correctness/noEmptyPattern: as above
  example: async ({}, use, info) => {
    const [capture, map] = [info.outputPath("perf.data"), info.outputPath("perf-4100.map")];
    const truth = synth(capture, "spe-example");
    renameSync(`${capture}.map`, map);
    await use({ capture, map, truth });
  },
});
