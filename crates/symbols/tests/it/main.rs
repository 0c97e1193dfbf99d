//! Checks against binutils, on programs compiled while the tests run.

mod disassembly;
mod elf;
mod lists;
mod names;
mod stored;
mod unwind;

use std::path::PathBuf;

/// A fresh folder in which shell commands run, with `$SRC` naming the test programs.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str) -> Self {
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR"))
            .join("symbols")
            .join(name);
        let _ = std::fs::remove_dir_all(&path);
        std::fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn run(&self, script: &str) -> String {
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs");
        synth::shell(&self.0, programs, script)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.join(name)).unwrap()
    }

    fn library(&self, names: &[&str]) -> symbols::Library {
        let mut library = symbols::Library::default();
        for name in names {
            library.add(name, self.read(name)).unwrap();
        }
        library
    }
}

/// xorshift64, so that failures repeat.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 32) as u32
    }
}

fn number(hex: &str) -> u64 {
    u64::from_str_radix(hex.trim(), 16).unwrap()
}
