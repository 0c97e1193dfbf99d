// The programs that tests run: browsers, and the project's own.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../..");

/** The program that an environment variable names, or the first of `names` on PATH. */
export function findProgram(variable: string, names: string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found =
    process.env[variable] ?? names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error(`${names[0]} is missing: install it, or set ${variable} to its path.`);
  return found;
}

type Program = "synth" | "auxscope";

/** Where `cargo build` left it. */
export const programPath = (program: Program): string =>
  resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug", program);

/** Runs a program, and returns its output. */
export function run(program: Program, ...args: string[]): string {
  return execFileSync(programPath(program), args, { encoding: "utf8", maxBuffer: 1 << 28 });
}

export interface SpeRecord {
  ns: number;
  cpu: number;
  tid: number;
  pc: string;
  function: string;
  latency: number;
  operation: string;
  sve: "full" | "partial" | "empty" | "unpredicated" | null;
}

export interface SpeTotals {
  records: number;
  total_latency: number;
  sve: Record<NonNullable<SpeRecord["sve"]>, number>;
}

export interface SpeTruth {
  totals: SpeTotals;
  first_ns: number;
  by_cpu: Record<string, SpeTotals>;
  by_function: Record<string, SpeTotals>;
  by_pc: Record<string, SpeTotals>;
  /** Empty above 100,000 records. */
  records: SpeRecord[];
}

/** Writes a capture to `path` with `synth`, and returns its ground truth. */
export function synth<Truth = SpeTruth>(path: string, ...args: string[]): Truth {
  run("synth", ...args, path);
  return JSON.parse(readFileSync(`${path}.truth.json`, "utf8"));
}
