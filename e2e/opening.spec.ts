// Files that are wrong, damaged or in each other's way.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { count, expect, serve, synth, test, type Viewer } from "./support/index.ts";

/** Opens a hosted capture of which only `head` ever arrives, and runs `meanwhile`. */
function duringLoad(viewer: Viewer, head: Buffer, meanwhile: () => Promise<void>): Promise<void> {
  return serve(
    (_, response) =>
      response.writeHead(200, { "access-control-allow-origin": "*", "content-length": 2 * head.length }).write(head),
    async (origin) => {
      viewer.origins.push(origin);
      await viewer.goto(`url=${origin}/slow.perf.data`);
      await viewer.page.getByRole("button", { name: "Fetch" }).click();
      await expect(viewer.page.locator(".loading .amount")).toContainText(" of ");
      expect(await viewer.state()).toBe("loading");
      await meanwhile();
    },
  );
}

test("what is no capture is named, and the page stays usable", async ({ viewer, page, example }) => {
  expect(await viewer.state()).toBe("empty");
  await viewer.open({ name: "perf.data", buffer: Buffer.alloc(0) });
  expect(await viewer.state()).toBe("error");
  await expect(page.getByRole("alert")).toContainText("empty");
  await viewer.open({ name: "perf.data", buffer: await page.screenshot() });
  await expect(page.getByRole("alert")).toContainText(/PNG|image/);

  await viewer.open({ name: "renamed.txt", buffer: gzipSync(readFileSync(example.capture)) });
  await expect(page.getByRole("alert")).toHaveCount(0);
  await viewer.open({ name: "other", buffer: Buffer.alloc(0) });
  expect(await viewer.state()).toBe("ready");
  await expect(viewer.fact("Records")).toHaveText(count(example.truth.totals.records));
});

test("a cut-off capture shows what was readable, and says so", async ({ viewer, page, example }) => {
  const whole = readFileSync(example.capture);
  await viewer.open({ name: "perf.data", buffer: whole.subarray(0, whole.length / 2) });
  const records = Number((await viewer.fact("Records").innerText()).replaceAll(",", ""));
  expect(records / example.truth.totals.records).toBeCloseTo(0.5, 1);
  await page.getByRole("button", { name: /problem/ }).click();
  await expect(page.getByRole("dialog")).toContainText("Data loss");
  await viewer.expectAccessible();
});

test("names from a file stay text", async ({ viewer, page, example }) => {
  const name = "<img src=x onerror=alert(1)>";
  const map = readFileSync(example.map, "utf8").replace(/^(\S+ \S+) .*$/gm, `$1 ${name}`);
  await viewer.open(
    { name, buffer: readFileSync(example.capture) },
    { name: "perf-4100.map", buffer: Buffer.from(map) },
  );
  await expect(page.getByRole("banner")).toContainText(name);
  await viewer.tab("Hot spots");
  expect((await viewer.rows("hot"))[0].Function).toContain(name);
  await expect(page.locator("img")).toHaveCount(0);
});

test("Cancel ends a load, and the next file opens", async ({ viewer, page, example }) => {
  await duringLoad(viewer, readFileSync(example.capture).subarray(0, 200_000), async () => {
    await viewer.click(page.getByRole("button", { name: "Cancel" }));
    expect(await viewer.state()).toBe("empty");
  });
  await viewer.open(example.capture);
  await expect(viewer.fact("Records")).toHaveText(count(example.truth.totals.records));
});

test("the timeline is drawn while the rest loads", async ({ viewer, page }, info) => {
  const path = info.outputPath("perf.data");
  synth(path, "spe", "--records", "200000", "--pcs", "1000");
  const whole = readFileSync(path);
  let finish = () => {};
  await serve(
    (_, response) => {
      let sent = whole.length - 100_000;
      response.writeHead(200, { "access-control-allow-origin": "*" }).write(whole.subarray(0, sent));
      const trickle = setInterval(() => response.write(whole.subarray(sent, ++sent)), 100).unref();
      finish = () => {
        clearInterval(trickle);
        response.end(whole.subarray(sent));
      };
    },
    async (origin) => {
      viewer.origins.push(origin);
      await viewer.goto(`url=${origin}/perf.data`);
      await page.getByRole("button", { name: "Fetch" }).click();
      await expect(page.getByRole("main")).toContainText(/CPU 15.*records so far/s);
      expect(await viewer.state()).toBe("loading");
      finish();
      await viewer.settle();
    },
  );
  await expect(viewer.fact("Records")).toHaveText("200,000");
});

test("a baseline can be closed", async ({ viewer, page, example }) => {
  await viewer.open(example.capture);
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Compare" }).click();
  await (await chooser).setFiles(example.capture);
  await viewer.tab("Compare");
  await viewer.click(page.getByRole("button", { name: "Close the baseline" }));
  await expect(page.getByRole("tab", { name: "Compare" })).toHaveCount(0);
  await expect(viewer.fact("Records")).toHaveText(count(example.truth.totals.records));
});

test("a capture dropped during a load takes its place", async ({ viewer, page, example }, info) => {
  const second = info.outputPath("second.data");
  synth(second, "spe", "--records", "1234");
  await duringLoad(viewer, readFileSync(example.capture).subarray(0, 200_000), async () => {
    await viewer.open(second);
    await expect(viewer.fact("Records")).toHaveText("1,234");
    await expect(page.getByRole("alert")).toHaveCount(0);
    expect(viewer.view().has("url")).toBe(false);
  });
});

test("symbols dropped during a load join the capture", async ({ viewer, page, example }) => {
  const whole = readFileSync(example.capture);
  let finish = () => {};
  await serve(
    (_, response) => {
      response.writeHead(200, { "access-control-allow-origin": "*" }).write(whole.subarray(0, 200_000));
      finish = () => response.end(whole.subarray(200_000));
    },
    async (origin) => {
      viewer.origins.push(origin);
      await viewer.goto(`url=${origin}/perf.data&tab=hot`);
      await page.getByRole("button", { name: "Fetch" }).click();
      await expect(page.locator(".loading .amount")).toContainText("KiB");
      await viewer.pick(example.map);
      finish();
      await viewer.settle();
    },
  );
  const [row] = await viewer.rows("hot");
  expect(row.Records).toBe(count(example.truth.by_function[row.Function].records));
});

test("sixty files in turn do not grow memory", async ({ viewer, page }, info) => {
  const captures = [1, 2].map((seed) => {
    const path = info.outputPath(`${seed}.data`);
    synth(path, "spe", "--records", `${400_000 + seed}`, "--pcs", "5000", "--seed", `${seed}`);
    return path;
  });
  const memory = (module: string) =>
    import(new URL(module, location.href).href).then(async (wasm) => (await wasm.default()).memory.buffer.byteLength);
  const assets = await page.locator("body").getAttribute("data-assets");
  const sizes: number[][] = [];
  for (let round = 0; round < 60; round++) {
    await viewer.open(captures[round % 2]);
    await expect(viewer.fact("Records")).toHaveText(count(400_001 + (round % 2)));
    expect(page.workers()).toHaveLength(1);
    sizes.push([await page.workers()[0].evaluate(memory, "worker.js"), await page.evaluate(memory, `${assets}web.js`)]);
  }
  // Queries interleave by chance, which moves the peak by up to 1 MB. A leak adds up over the files.
  // A small capture stays open until its successor has been read, so two are in memory from the second on.
  for (const part of [0, 1]) expect(sizes[59][part]).toBeLessThanOrEqual(sizes[3][part] * 1.1);
});
