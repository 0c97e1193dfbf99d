import { defineConfig } from "@playwright/test";
import { findProgram } from "./support/programs.ts";

export default defineConfig({
  forbidOnly: true,
  reporter: "list",
  // Nothing is timed, so the limits only end a test that hangs.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    viewport: { width: 1280, height: 720 },
    launchOptions: { executablePath: findProgram("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]) },
  },
});
