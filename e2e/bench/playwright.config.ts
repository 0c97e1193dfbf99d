// Benchmarks print ratios and assert only that the answers are right. ./x bench runs them.

import { defineConfig } from "@playwright/test";
import tests from "../playwright.config.ts";

export default defineConfig(tests, {
  testMatch: "*.bench.ts",
  outputDir: "../test-results",
  workers: 1,
  timeout: 1_800_000,
  // A service worker would fetch the whole site while the clock runs.
  use: { serviceWorkers: "block" },
});
