//! Deflates the files of `data/`, which would take 0.2 MB of the static companion's 12. See `data::text`.

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;
use std::{env, io};

use flate2::Compression;
use flate2::read::DeflateEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=data");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for entry in fs::read_dir("data")? {
        let entry = entry?;
        let mut packed = DeflateEncoder::new(File::open(entry.path())?, Compression::best());
        io::copy(&mut packed, &mut File::create(out.join(entry.file_name()))?)?;
    }
    Ok(())
}
