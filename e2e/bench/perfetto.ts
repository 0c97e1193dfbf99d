// Perfetto's UI as a peer, served from the folder in PERFETTO_UI.

import type { Browser } from "@playwright/test";
import sirv from "sirv";
import { serve } from "../support/index.ts";

interface Perfetto {
  trace?: { engine: { query(sql: string): Promise<{ firstRow(row: { n: number }): { n: number } }> } };
  isLoadingTrace: boolean;
}

/** From the moment it is given an SPE capture until it has loaded it, and the records that it found. */
export async function timePerfetto(browser: Browser, path: string): Promise<{ time: number; records: number }> {
  const result = { time: 0, records: 0 };
  await serve(sirv(process.env.PERFETTO_UI, { dev: true }), async (origin) => {
    const context = await browser.newContext({ serviceWorkers: "block" });
    // It looks for a trace processor on another port, and for Google's hosts.
    await context.route(
      (url) => url.protocol.startsWith("http") && url.origin !== origin,
      (route) => route.abort(),
    );
    await context.routeWebSocket(/./, (socket) => socket.close());
    const page = await context.newPage();
    await page.goto(origin);
    const input = page.locator("input.trace_file");
    await input.waitFor({ state: "attached" });
    await page.waitForTimeout(3000);
    const app = await page.evaluateHandle(() => Reflect.get(window, "app") as Perfetto);
    await input.setInputFiles(path);
    result.time = await app.evaluate(async (app) => {
      const start = performance.now();
      while (!app.trace || app.isLoadingTrace) await new Promise((done) => setTimeout(done, 10));
      return performance.now() - start;
    });
    result.records = await app.evaluate(async ({ trace }) => {
      const rows = await trace?.engine.query("select count(*) as n from __intrinsic_spe_record");
      return rows?.firstRow({ n: 0 }).n ?? 0;
    });
    await context.close();
  });
  return result;
}
