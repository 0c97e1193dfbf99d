// Downloads, against the companion's output and the generator's ground truth.

import { readFileSync } from "node:fs";
import { expect, run, test } from "./support/index.ts";
import { dialog, download, openShare } from "./support/sharing.ts";

const text = (path: string) => readFileSync(path, "utf8");

test("tables, records, findings and traces are saved under the filters", async ({ viewer, example }) => {
  await viewer.open(example.capture, example.map);
  const whole = (...args: string[]) => run("auxscope", "export", example.capture, example.map, ...args);
  const exported = (...args: string[]) => whole("--set", "op=load", ...args);
  const save = async (panel: string, kind: string) =>
    text(await download(viewer.panel(panel).getByRole("button", { name: ` as ${kind}` })));
  const loads = example.truth.records.filter((record) => record.operation === "load").length;

  expect(await save("findings", "Markdown")).toBe(whole("--as", "findings"));
  await viewer.goto("op=load&tab=hot");
  expect(await save("hot", "CSV")).toBe(exported("--table", "hot"));
  await viewer.tab("Records");
  const records = await save("records", "CSV");
  expect(records.trimEnd().split("\n").length).toBe(loads + 1);
  expect(records === exported()).toBe(true);

  await openShare(viewer);
  const trace = JSON.parse(text(await download(dialog(viewer).getByRole("button", { name: "For Perfetto" }))));
  expect(trace.traceEvents.filter((event: { ph: string }) => event.ph === "I").length).toBe(loads);
});

test("every chart is saved as a picture that is not blank", async ({ viewer, page, example }) => {
  await viewer.open(example.capture, example.map);
  for (const tab of ["Overview", "SVE"]) {
    await viewer.tab(tab);
    const buttons = await page.getByRole("button", { name: " as PNG" }).all();
    expect(buttons.length).toBeGreaterThan(2);
    for (const button of buttons) {
      const colours = await page.evaluate(
        async (base64) => {
          const image = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), (it) => it.charCodeAt(0))]));
          const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
          canvas?.drawImage(image, 0, 0);
          // Below the title.
          return new Set(new Uint32Array(canvas?.getImageData(0, 60, image.width, 60).data.buffer ?? [])).size;
        },
        readFileSync(await download(button), "base64"),
      );
      expect(colours).toBeGreaterThan(10);
    }
  }
});
