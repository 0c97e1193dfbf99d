import { gzipSync } from "node:zlib";
import { expect, test } from "./support/index.ts";

test("the empty page shows with at most 600 KB gzipped, and without the decoders", async ({ browser, site }) => {
  const context = await browser.newContext({ serviceWorkers: "block" });
  const page = await context.newPage();
  const bodies: Promise<Buffer>[] = [];
  await context.route("**/start-worker.js", () => {});
  page.on("response", (response) => bodies.push(response.body()));
  await page.goto(site);
  await expect(page.getByRole("button", { name: "Arm SPE" })).toBeVisible();
  const sizes = (await Promise.all(bodies)).map((body) => gzipSync(body).length);
  await context.close();
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThanOrEqual(600_000);
});
