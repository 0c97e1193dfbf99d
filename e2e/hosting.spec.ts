// The site on a plain file server, and captures that a link names.

import { readFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { extname, join } from "node:path";
import { count, expect, ROOT, serve, test, Viewer } from "./support/index.ts";
import { asReader, dialog, openShare, reportFile } from "./support/sharing.ts";

const SUB_PATH = "/tools/aux%20scope/";
const TYPES: Record<string, string> = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };
const RELEASE = /data-assets="(\d+)\//.exec(readFileSync(join(ROOT, "dist/index.html"), "utf8"))?.[1] ?? "";

/** A server that does not know wasm's type and lets everything be cached. It serves dist/ as the release it is told. */
function plainServer(state: { release: string; isDown: boolean }): RequestListener {
  return (request, response) => {
    if (state.isDown) return request.socket.destroy();
    const path = request.url?.startsWith(SUB_PATH) ? request.url.slice(SUB_PATH.length) || "index.html" : "none";
    try {
      if (path.includes("/") && !path.startsWith(state.release)) throw new Error("of another release");
      const bytes = readFileSync(join(ROOT, "dist", path.replace(state.release, RELEASE)));
      response.writeHead(200, { "Content-Type": TYPES[extname(path)] ?? "text/plain", "Cache-Control": "max-age=600" });
      return response.end(path.includes("/") ? bytes : bytes.toString().replaceAll(RELEASE, state.release));
    } catch {
      return response.writeHead(404).end();
    }
  };
}

test("the site works under a sub-path, offline, and across a release", async ({ page, example }) => {
  const state = { release: "1001", isDown: false };
  await serve(plainServer(state), async (origin) => {
    const viewer = new Viewer(page, origin + SUB_PATH);
    const works = async (release: string) => {
      const asked: string[] = [];
      page.on("request", (request) => asked.push(new URL(request.url()).pathname.slice(SUB_PATH.length)));
      await page.goto("about:blank");
      await viewer.goto();
      await viewer.open(example.capture);
      await expect(viewer.fact("Records")).toHaveText(count(example.truth.totals.records));
      const folders = asked.filter((path) => path.includes("/")).map((path) => path.split("/")[0]);
      expect(new Set(folders)).toEqual(new Set([release]));
    };
    const isKept = (release: string) =>
      page.evaluate(async (release) => {
        const { active, scope } = await navigator.serviceWorker.ready;
        const cacheName = (await caches.keys()).find((name) => name.endsWith(release));
        return Boolean(active?.state === "activated" && cacheName && (await caches.match(scope, { cacheName })));
      }, release);

    for (const release of ["1001", "1002"]) {
      Object.assign(state, { release, isDown: false });
      await works(release);
      await expect.poll(() => isKept(release)).toBe(true);
      await (await page.context().newCDPSession(page)).send("Network.clearBrowserCache");
      state.isDown = true;
      await works(release);
    }
    await openShare(viewer);
    await reportFile(viewer);
    await page.keyboard.press("Escape");
    await viewer.goto("example=sve");
    expect(await viewer.state()).toBe("ready");
  });
});

test("a hosted capture is fetched after consent, and survives a reload", async ({ viewer, page, browser, example }) => {
  const asked: string[] = [];
  const files: Record<string, string> = { "/run%201/perf.data": example.capture, "/perf-4100.map": example.map };
  const host: RequestListener = ({ url = "" }, response) => {
    asked.push(url);
    response.writeHead(files[url] ? 200 : 404, url === "/closed" ? {} : { "Access-Control-Allow-Origin": "*" });
    response.end(files[url] ? readFileSync(files[url]) : "");
  };
  await serve(host, async (origin) => {
    viewer.origins.push(origin);
    await viewer.goto("tab=hot&cpu=1");
    await viewer.open(example.capture, example.map);
    const rows = await viewer.rows("hot");
    await openShare(viewer);
    const addresses = Object.keys(files).map((path) => origin + path);
    await dialog(viewer).getByLabel("Address of the capture").fill(addresses.join(" "));
    const link = await dialog(viewer).getByLabel("Link to the hosted capture").inputValue();

    await asReader(browser, link, async (reader) => {
      await expect(reader.page.getByRole("alert")).toContainText(addresses[0]);
      expect(asked).toEqual([]);
      await reader.click(reader.page.getByRole("button", { name: "Fetch" }));
      expect(await reader.rows("hot")).toEqual(rows);
      await reader.page.reload();
      await reader.settle();
      expect(await reader.rows("hot")).toEqual(rows);
    });

    await page.keyboard.press("Escape");
    for (const [path, advice] of [
      ["/gone", /404.*Check the address/],
      ["/closed", /Access-Control-Allow-Origin.*drop it here/],
    ] as const) {
      await viewer.goto(`url=${origin}${path}`);
      await viewer.click(page.getByRole("button", { name: "Fetch" }));
      expect(await viewer.state()).toBe("error");
      await expect(page.getByRole("alert")).toContainText(advice);
    }
  });
});

test("a capture beside the site needs no consent, and shows its progress", async ({ page, example }) => {
  const [bytes, site] = [readFileSync(example.capture), plainServer({ release: RELEASE, isDown: false })];
  let finish = () => {};
  const host: RequestListener = (request, response) => {
    if (request.url !== "/tools/runs/perf.data") return site(request, response);
    response.writeHead(200, { "Content-Length": bytes.length }).write(bytes.subarray(0, 1 << 20));
    finish = () => response.end(bytes.subarray(1 << 20));
  };
  await serve(host, async (origin) => {
    const viewer = new Viewer(page, origin + SUB_PATH);
    await page.goto(`${viewer.site}#url=../runs/perf.data`);
    await expect(page.locator(".loading")).toContainText(/ of [\d.]+ MiB/);
    finish();
    await expect(viewer.fact("Records")).toHaveText(count(example.truth.totals.records));
  });
});
