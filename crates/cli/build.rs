//! Puts the site, compressed with xz, into a release build. See `src/site.rs`.
//!
//! In a clone that is `dist/`, which `./x` has built. `cargo install --git` has no such step, so it is built here.

use std::error::Error;
use std::fmt::Write;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, io};

use flate2::read::GzDecoder;
use lzma_rust2::{XzOptions, XzWriter};

/// Cargo's words to a build script, which would misdirect the build of the page.
const OWN_VARIABLES: [&str; 6] = [
    "CARGO_CFG_",
    "CARGO_ENCODED_",
    "CARGO_FEATURE_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "DEP_",
];

/// The error has the last lines that it printed.
fn build_site(root: &Path, out: &Path, site: &Path) -> Result<(), String> {
    let mut command = Command::new("bash");
    for (name, _) in env::vars_os() {
        if OWN_VARIABLES
            .iter()
            .any(|it| name.to_string_lossy().starts_with(it))
        {
            command.env_remove(name);
        }
    }
    // Cargo never looks for changes in its own checkouts, so each commit needs its own target folder.
    let checkout = root.canonicalize().map_err(|error| error.to_string())?;
    let commit = checkout.file_name().unwrap_or_default();
    command.env("CARGO_TARGET_DIR", out.join(commit));
    // `./x` may have to bring a compiler that has the wasm target.
    command.env_remove("RUSTC").env_remove("CARGO");
    command
        .arg(root.join("x"))
        .args(["site", "--dist"])
        .arg(site);
    let output = command.output().map_err(|error| format!("bash: {error}"))?;
    let log = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(log.lines());
    match output.status.success() {
        true => Ok(()),
        false => Err(lines[lines.len().saturating_sub(5)..].join("\n")),
    }
}

/// Writes the files one after the other to `packed`, and gives the entries of `CARRIED`.
fn pack(site: &Path, packed: &Path) -> Result<String, Box<dyn Error>> {
    // Wasm is not aligned, and the page's has much in common with the worker's.
    let mut options = XzOptions::with_preset(7);
    let lzma = &mut options.lzma_options;
    (lzma.pb, lzma.lc, lzma.nice_len) = (0, 4, 273);
    let mut encoder = XzWriter::new(File::create(packed)?, options)?;
    let (mut list, mut start) = (String::new(), 0);
    let files = walkdir::WalkDir::new(site).sort_by_file_name().into_iter();
    for file in files.flatten().filter(|entry| entry.path().is_file()) {
        let mut source = File::open(file.path())?;
        // The examples are gzipped. The page reads them either way, and xz does better alone.
        let len = match file.path().extension().is_some_and(|it| it == "bin") {
            true => io::copy(&mut GzDecoder::new(source), &mut encoder)?,
            false => io::copy(&mut source, &mut encoder)?,
        };
        let name = file.path().strip_prefix(site)?.to_string_lossy();
        let name = name.replace('\\', "/");
        writeln!(list, "({name:?}, {start}..{}),", start + len)?;
        start += len;
    }
    encoder.finish()?;
    Ok(list)
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    println!("cargo::rerun-if-changed=build.rs");
    let (mut list, mut fault) = (String::new(), String::new());
    let packed = out.join("site.xz");
    fs::write(&packed, "")?;
    // Cargo marks its own checkouts with this file.
    if root.join(".cargo-ok").exists() {
        let site = out.join("site");
        match build_site(&root, &out, &site) {
            Ok(()) => list = pack(&site, &packed)?,
            Err(why) => fault = why,
        }
    } else if env::var("PROFILE")? == "release" {
        let site = root.join("dist");
        // Cargo takes a path that is missing, or newer than this run, for one that has changed.
        if fs::create_dir(&site).is_ok() {
            _ = File::open(&site).and_then(|folder| folder.set_modified(SystemTime::UNIX_EPOCH));
        }
        println!("cargo::rerun-if-changed={}", site.display());
        list = pack(&site, &packed)?;
    }
    fs::write(out.join("site-fault.txt"), fault)?;
    Ok(fs::write(out.join("site.rs"), format!("&[\n{list}]"))?)
}
