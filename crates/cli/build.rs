//! Puts the site from `dist/`, compressed with xz, into a release build. See `src/site.rs`.

use std::error::Error;
use std::fmt::Write;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, io};

use lzma_rust2::{XzOptions, XzWriter};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let site = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../../dist");
    println!("cargo::rerun-if-changed=build.rs");
    let mut list = String::new();
    if env::var("PROFILE")? == "release" {
        // Cargo takes a path that is missing, or newer than this run, for one that has changed.
        if fs::create_dir(&site).is_ok() {
            _ = File::open(&site).and_then(|folder| folder.set_modified(SystemTime::UNIX_EPOCH));
        }
        println!("cargo::rerun-if-changed={}", site.display());
        let entries = walkdir::WalkDir::new(&site).sort_by_file_name();
        let files = entries.into_iter().flatten();
        for (index, file) in files.filter(|entry| entry.path().is_file()).enumerate() {
            let packed = out.join(format!("{index}.xz"));
            let mut encoder = XzWriter::new(File::create(&packed)?, XzOptions::with_preset(6))?;
            io::copy(&mut File::open(file.path())?, &mut encoder)?;
            encoder.finish()?;
            let name = file.path().strip_prefix(&site)?.to_string_lossy();
            let name = name.replace('\\', "/");
            writeln!(list, "({name:?}, include_bytes!({packed:?})),")?;
        }
    }
    Ok(fs::write(out.join("site.rs"), format!("&[\n{list}]"))?)
}
