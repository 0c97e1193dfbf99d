//! The programs that are stepped, built with the machine's gcc.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: [(&str, &str); 5] = [
    ("bare.h", include_str!("programs/bare.h")),
    ("server.c", include_str!("programs/server.c")),
    ("branchy.c", include_str!("programs/branchy.c")),
    ("dynamic.cpp", include_str!("programs/dynamic.cpp")),
    ("library.c", include_str!("programs/library.c")),
];

/// A program to step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Program {
    /// Recursion, function pointers and system calls, with no library
    Server,
    /// A few rounds of the same, as 32-bit code
    Server32,
    /// Branches that are coin tosses
    Branchy,
    /// Shared libraries, longjmp, C++ exceptions and a signal
    Dynamic,
    /// The server with a cache that is large enough from the start
    SizedServer,
}

fn compile(folder: &Path, compiler: &str, arguments: &str) -> io::Result<()> {
    let mut command = Command::new(compiler);
    command.current_dir(folder).args([
        "-O2",
        "-g",
        "-Wl,--build-id",
        "-fdebug-prefix-map=/proc/self/cwd=.",
    ]);
    // So that the binary does not record where it was built.
    command
        .env("PWD", "/proc/self/cwd")
        .args(arguments.split(' '));
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("cannot run {compiler}: {error}")))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "{compiler} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        ))),
    }
}

impl Program {
    /// The name of its binary.
    pub fn name(self) -> &'static str {
        ["server", "server32", "branchy", "dynamic", "sized-server"][self as usize]
    }

    /// Leaves its sources and binaries in `folder`, and returns the binary's path.
    pub fn build(self, folder: &Path) -> io::Result<PathBuf> {
        std::fs::create_dir_all(folder)?;
        let (sources, options) = match self {
            Self::Server | Self::SizedServer => ([0, 1], "server.c"),
            Self::Server32 => ([0, 1], "server.c -m32 -DREQUESTS=4"),
            Self::Branchy => ([0, 2], "branchy.c"),
            Self::Dynamic => ([3, 4], "dynamic.cpp -L. -lapply -Wl,-rpath,$ORIGIN,-z,lazy"),
        };
        for (name, text) in sources.map(|index| SOURCES[index]) {
            let text = match self {
                Self::SizedServer => &text.replace("cache_size = 16", "cache_size = 1024"),
                _ => text,
            };
            std::fs::write(folder.join(name), text)?;
        }
        let name = self.name();
        if self == Self::Dynamic {
            compile(folder, "gcc", "-shared -fPIC library.c -o libapply.so")?;
            compile(folder, "g++", &format!("-o {name} {options}"))?;
        } else {
            let bare = "-static -nostdlib -ffreestanding -fno-pie -no-pie -fno-stack-protector -fno-tree-vectorize";
            compile(folder, "gcc", &format!("-o {name} {bare} {options}"))?;
        }
        folder.join(name).canonicalize()
    }
}
